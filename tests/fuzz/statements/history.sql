SELECT * FROM history.holds WHERE released_at IS NULL AND 'a' = ANY(collections);
SELECT holder.application, blocker FROM history.waits WHERE NOT (waited_ms <= 100 OR timeline IN ('a', 'b'));
SELECT count(*) FROM history.holds WHERE expires_at NOT BETWEEN '2025-01-01 00:00:00.0005' AND now() + '1h';
EXPLAIN ANALYZE SELECT at, lag FROM history.frontiers WHERE at > -5 ORDER BY at DESC, collection ASC LIMIT 10;
