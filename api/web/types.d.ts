// The parts of the API's replies that the dashboard reads. docs/api.md describes them whole.

interface Problem {
  code: string;
  message: string;
  hint?: string;
  field?: string;
  column?: string;
  ignore?: string[];
}

interface List<Item> {
  items: Item[];
  next: string | null;
}

interface Column {
  name: string;
  type: string;
  missing?: number;
  min?: number | null;
  max?: number | null;
  mean?: number;
  sd?: number;
  distinct?: number;
  distinct_estimated?: boolean;
  constant?: boolean;
  quantiles?: { p50: number };
  histogram?: { edges: number[]; counts: number[] };
  commonest?: { level: string; count: number }[];
}

interface Dataset {
  id: string;
  created_at: string;
  rows: number;
  bytes: number;
  overrides: Record<string, unknown>;
  columns: Column[];
  warnings: Problem[];
}

interface Param {
  name: string;
  type: string;
  default: unknown;
  required: boolean;
  minimum?: number;
  maximum?: number | null;
  choices?: string[];
  description: string;
}

interface Learner {
  name: string;
  description: string;
  default: boolean;
  tasks: string[];
  params: Param[];
  variants: { parameter: string; defaults: Record<string, Record<string, unknown>> } | null;
}

interface Catalogue {
  items: Learner[];
  request: { train: Param[] };
}

interface Device {
  name: string;
  kind: string;
  description: string;
  memory_bytes: number;
  reserved_bytes: number;
  workers: number;
  idle_workers: number;
}

interface Devices {
  items: Device[];
  cuda: { reason?: string | null };
}

interface RowsUsed {
  source: string;
  rows: number;
  optimistic: boolean;
}

type MetricName =
  | "accuracy" | "balanced_accuracy" | "auc" | "average_precision" | "log_loss" | "rmse" | "r2"
  | "log_likelihood" | "reconstruction_mse" | "free_energy";
type Scores = Partial<Record<MetricName, number | null>>;

interface Metrics extends RowsUsed, Scores {
  confusion?: number[][];
}

interface CrossValidation {
  split: string;
  rows: number;
  mean: Scores;
  std: Scores;
  folds: (Scores & { rows: number; nodes: number })[];
}

interface MetricSets {
  cross_validation?: CrossValidation | null;
  validation?: Metrics;
  test?: Metrics;
}

interface JobRequest {
  name?: string | null;
  dataset?: string;
  learner?: string;
  target?: string | null;
  model?: string;
  params?: Record<string, unknown>;
  [field: string]: unknown;
}

interface JobProgress {
  fraction: number;
  tasks_done: number;
  tasks_total: number;
  eta_seconds: number | null;
}

interface Job {
  id: string;
  kind: string;
  state: string;
  done: boolean;
  created_at: string;
  started_at: string | null;
  finished_at: string | null;
  queue_position: number | null;
  request: JobRequest;
  progress: JobProgress;
  result: { model: string; stop_reason?: string; rows?: number; metrics?: unknown } | null;
  stats: { devices?: string[]; fit_seconds?: number } | null;
  warnings: Problem[];
  error: Problem | null;
}

interface Size extends Scores {
  terms: number;
  nodes: number;
}

interface Subproblem {
  positive: string[];
  left_out?: string[];
  formula: string;
  auc: number | null;
  threshold: number | null;
}

/** One column, as a class has it. */
interface Trait {
  column: string;
  missing: number;
  levels?: { level: string; probability: number }[];
  mean?: number;
  median?: number;
  low?: number;
  high?: number;
  shift?: number;
  spread?: number;
}

interface ClassOutline {
  name?: string;
  weight: number;
  share: number;
  description: string;
}

interface ColumnTerm {
  model: string;
  error?: number | null;
  rel_error?: number | null;
  zero_point?: number;
  block?: number;
}

/** Beyond these, a summary is its learner's own affair. */
interface Summary {
  nodes?: number;
  importances?: Record<string, number>;
  size_curve?: Size[];
  intercepts?: number[];
  fills?: Record<string, number>;
  terms?: { formula: string; weights: number[] }[];
  subproblems?: Subproblem[];
  trees?: number;
  leaves?: number;
  depth?: number;
  oob_score?: number | null;
  points?: number;
  dimensions?: number;
  functions?: number;
  basis?: string;
  level?: number;
  lambda?: number | null;
  refinement?: { points: number; train: number | null; validation: number | null }[];
  log_score?: number;
  classes?: (ClassOutline & { columns: Trait[] })[];
  classifications?: { log_score: number; classes: ClassOutline[] }[];
  score_curve?: { classes: number; log_score: number }[];
  influences?: Record<string, number>;
  column_terms?: Record<string, ColumnTerm>;
  ignored?: Record<string, string>;
  prior?: string;
  superposition?: string;
  inference?: string;
  causes?: number;
  dictionary?: number[][];
  masks?: number[][];
  sigma?: number;
  pi?: number | null;
  pi_by_cause?: number[];
  shape?: number[] | null;
  free_energy_curve?: { free_energy: number | null; temperature: number }[];
  [member: string]: unknown;
}

interface GridAxis {
  column: number;
  kind: "number" | "missing" | "levels";
  knots?: number[];
  places: number[];
  missing: number;
  unseen?: number;
}

/** The parts of a sparse grid's json form that its slice needs. */
interface ExportedGrid {
  columns: (Column & { levels?: string[] })[];
  fitted: { axes: GridAxis[]; grids: { levels: string; indices: string }[] };
}

/** As a list gives it. */
interface ModelEntry {
  id: string;
  name?: string | null;
  imported_from?: string | null;
  created_at: string;
  learner: string;
  task: string;
  target?: string | null;
  classes: string[];
  columns: Column[];
  metrics: MetricSets;
  request: JobRequest;
  version: string;
  sha256: string;
  job?: string | null;
  parent?: string;
}

interface Model extends ModelEntry {
  summary: Summary;
}

interface Curves<Point> {
  rows_used: RowsUsed;
  curves: {
    positive: string[];
    points: Point[];
    auc?: number | null;
    average_precision?: number | null;
    ece?: number | null;
  }[];
}

interface CurveEvent {
  metric: string;
  axis: string;
  series: string | null;
  step: number;
  train: number | null;
  validation: number | null;
}

interface PrPoint {
  precision: number;
  recall: number;
}

interface RocPoint {
  threshold: number | null;
  fpr: number;
  tpr: number;
}

interface OperatingPoint {
  name: string;
  positive?: string;
  threshold?: number | null;
  fpr?: number;
  tpr?: number;
  cost_fp?: number;
  cost_fn?: number;
  max_fpr?: number;
  min_tpr?: number;
}

interface Alias {
  name: string;
  model: string;
  operating_point: string | null;
  version: number;
  updated_at: string;
}

interface OpenApi {
  paths: Record<string, { get: { parameters: { name?: string; schema: { enum?: string[] } }[] } }>;
}

interface Explanation {
  class?: string;
  against?: string;
  intercept: number;
  terms: { term: number; value: number; contribution: number }[];
}

interface Predictions {
  classes: string[];
  predictions?: (string | number)[];
  filled?: Record<string, string | number | null>[];
  probabilities?: number[][];
  explanations?: Explanation[];
  metrics?: Metrics;
  rows: number;
  warnings: Problem[];
}

/** What an element may be given as its content. A string is always text. */
type Child = Node | string | number | null | undefined | false | Child[];

/** What a page is built from. `signal` aborts when the user leaves it. */
interface Visit {
  id: string;
  query: URLSearchParams;
  signal: AbortSignal;
}

/** A card on a model's page. pictures/index.js lists them. */
interface Picture {
  title: string;
  /** The member of the summary that it draws. A model without that member has no such card. */
  member: string;
  /** Other members that need no listing beside it. */
  covers?: string[];
  /** It takes the page's whole width. */
  wide?: boolean;
  /** Gives null if there is nothing worth a card. `signal` aborts when the user leaves. */
  draw(model: Model, signal: AbortSignal): Child;
}

/** Chart.js, as far as it is used. Its Debian package comes without types. */
interface ChartInstance {
  canvas: HTMLCanvasElement;
  data: { datasets: object[] };
  options: { scales: { y: object } };
  update(): void;
  destroy(): void;
}

interface Window {
  Chart?: new (canvas: HTMLCanvasElement, configuration: object) => ChartInstance;
}
