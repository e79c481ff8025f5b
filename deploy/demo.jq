# Prints a finished job and its model, given as a list of the two.

def rounded($places): pow(10; $places) as $scale | . * $scale | round / $scale;
def percent: . * 1000 | round | "\(. / 10 | floor).\(. % 10)%";
def brief: if . == 0 then 0 else rounded([2 - (fabs | log10 | floor), 0] | max) end;
def signed: if . < 0 then "\(brief)" else "+\(brief)" end;

def weights($classes):
  (if type == "array" then [to_entries[] | .key = $classes[.key]] else to_entries end)
  | map(select(.value != 0) | "\(.key) \(.value | signed)") | join(", ");

def terms($classes):
  12 as $most
  | "Each class's score is a weighted sum of these terms:",
    "",
    "  1\n      \(.intercepts | weights($classes))",
    (.terms[:$most][] | "  \(.formula)\n      \(.weights | weights($classes))"),
    (.terms | length - $most | select(. > 0) | "  ... and \(.) more");

def subproblems:
  "Each formula ranks some classes above the others:",
  "",
  (.subproblems[] | "  \(.positive | join(", ")) (AUC \(.auc // 0 | rounded(3)))\n      \(.formula)");

. as [$job, $model]
| "",
  ($job.warnings[] | "Warning: \(.message)"),
  ($model.summary | if .terms then terms($model.classes) else subproblems end),
  "",
  "Fitted in \($job.stats.fit_seconds | rounded(1)) s on \($job.stats.devices | join(", ")).",
  ($job.result.metrics.test.accuracy
   | if . then "Test accuracy: \(percent), on a fifth of the rows that training never saw."
     else "The table is too small to set test rows aside." end)
