CREATE COLLECTION w (UPPER AUTO, WRITE TIMEOUT '1s');
SELECT next_ts(2) FOR w TOKEN 'it''s mine';
SUBSCRIBE TO w WITH (PROGRESS '100ms');
\
SELECT next_ts(2) FOR w TOKEN 'it''s mine';
\wait
SELECT next_ts(2) FOR w TOKEN 'it''s mine';
SHOW WRITES;
