-- A fatal GPU error does not say whose kernel caused it. The jobs that were using a GPU are
-- `isolated` until each has run by itself, and `faults` counts those that a job met on its own.

ALTER TABLE jobs ADD COLUMN isolated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN faults INTEGER NOT NULL DEFAULT 0;
