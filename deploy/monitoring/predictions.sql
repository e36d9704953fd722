-- Made-up churn predictions, one every 15 seconds, whose labels arrive a day later.
-- Rows are written for the next 30 days too, and the views show each when its time comes.
SELECT setseed(0.5);

CREATE SCHEMA made_up;
CREATE TABLE made_up.cases AS
SELECT id, ts, region, usage, y_score, random() < y_score AS churned
FROM (
    SELECT id, ts, region, usage, 1 / (1 + exp(6 * (usage + random() - 1))) AS y_score
    FROM (
        SELECT id, now() - interval '14 days' + id * interval '15 seconds' AS ts,
            (ARRAY['north', 'south', 'east', 'west'])[1 + id % 4] AS region, random() AS usage
        FROM generate_series(1, 44 * 5760) AS id
    ) AS inputs
) AS scored;
ALTER TABLE made_up.cases ADD PRIMARY KEY (id);
CREATE INDEX ON made_up.cases (ts);
ANALYZE made_up.cases;

CREATE VIEW predictions AS SELECT id, ts, region, usage, y_score FROM made_up.cases WHERE ts <= now();
CREATE VIEW labels AS SELECT id, churned AS y_true FROM made_up.cases WHERE ts <= now() - interval '1 day';

-- Scoreline can read whatever its user can, so the user gets these two views and nothing else.
\getenv reader_password READER_PASSWORD
CREATE ROLE reader LOGIN PASSWORD :'reader_password';
GRANT SELECT ON predictions, labels TO reader;
