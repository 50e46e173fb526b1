-- What opening the state has yet to do to the records of an earlier format. A row goes once that is done.
CREATE TABLE upgrades (
    name TEXT PRIMARY KEY
);
-- Records held credentials. A `gristmill run` masks the runs that it may touch, and a server all.
INSERT INTO upgrades SELECT 'mask by run' WHERE EXISTS (SELECT 1 FROM pipeline_runs) OR EXISTS (SELECT 1 FROM definitions);
INSERT INTO upgrades SELECT 'mask by server' FROM upgrades;
-- The tasks of runs in progress had other outcomes, and their long lists another form. Only a server has any.
INSERT INTO upgrades SELECT 'convert tasks' FROM upgrades WHERE name = 'mask by server';

-- This was the default, and a rerun must cut no Lookup unless it was asked to.
UPDATE pipeline_runs SET record = replace(record, ',"lookup_row_limit":5000}', ',"lookup_row_limit":0}')
    WHERE record LIKE '%,"lookup_row_limit":5000}%';

CREATE INDEX pipeline_runs_by_group ON pipeline_runs (group_id, started_at, id);
