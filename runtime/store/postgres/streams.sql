-- Each write is one call, so a client that freezes can hold no lock.

-- Returns one row with the first offset, which is -1 on a conflict. If some ids are known, it
-- stores nothing, and returns a row for each of those.
CREATE FUNCTION append(
  stream_ text, events_ bytea[], counts_ bigint[], stamps_ bigint[], ids_ bytea[], due_ bigint,
  source_ bytea, expected_ bytea, next_ bytea, times_ bigint[], errors_ bytea[], lines_ bytea[],
  incoming_ bigint[], released_ bigint[])
RETURNS TABLE (first bigint, known bytea) LANGUAGE plpgsql AS $$
DECLARE
  tail streams;
  total bigint := 0;
BEGIN
  PERFORM begin_write();
  SELECT * INTO tail FROM streams WHERE stream = stream_ FOR UPDATE;
  IF NOT FOUND THEN
    INSERT INTO streams VALUES (stream_) ON CONFLICT DO NOTHING;
    SELECT * INTO tail FROM streams WHERE stream = stream_ FOR UPDATE;
  END IF;

  IF source_ IS NOT NULL OR incoming_ <> '{}' OR released_ <> '{}' THEN
    IF expected_ <> coalesce((SELECT value FROM bookmarks WHERE stream = stream_ AND source = source_), '')
      OR cardinality(incoming_) <> (SELECT count(*) FROM incoming WHERE stream = stream_ AND number = ANY (incoming_))
      OR cardinality(released_) <> (SELECT count(*) FROM delayed WHERE number = ANY (released_)) THEN
      RETURN QUERY SELECT -1::bigint, NULL::bytea;
      RETURN;
    END IF;
  END IF;
  IF ids_ <> '{}' THEN
    RETURN QUERY SELECT 0::bigint, given FROM unnest(ids_) given,
      LATERAL (SELECT FROM ids WHERE stream = stream_ AND id = given LIMIT 1) kept;
    IF FOUND THEN RETURN; END IF;
    INSERT INTO ids SELECT stream_, unnest(ids_);
  END IF;

  IF source_ IS NOT NULL THEN
    INSERT INTO bookmarks VALUES (stream_, source_, next_)
    ON CONFLICT (stream, source) DO UPDATE SET value = next_;
  END IF;
  IF times_ <> '{}' THEN
    INSERT INTO unreadable (stream, time, error, data) SELECT stream_, * FROM unnest(times_, errors_, lines_);
  END IF;
  IF incoming_ <> '{}' THEN DELETE FROM incoming WHERE stream = stream_ AND number = ANY (incoming_); END IF;
  IF released_ <> '{}' THEN DELETE FROM delayed WHERE number = ANY (released_); END IF;

  first := tail.last + 1;
  tail.time := greatest(tail.time, clock());
  FOR i IN 1 .. cardinality(counts_) LOOP
    total := total + counts_[i];
    IF due_ IS NULL THEN
      tail.last := tail.last + counts_[i];
      tail.bytes := tail.bytes + length(events_[i]);
      INSERT INTO chunks VALUES (stream_, tail.last, counts_[i], tail.time, stamps_[i], tail.bytes, events_[i]);
    ELSE
      INSERT INTO delayed VALUES (stream_, due_, events_[i]);
    END IF;
  END LOOP;
  UPDATE streams SET last = tail.last, bytes = tail.bytes, time = tail.time,
    unreadable = unreadable + cardinality(times_),
    delayed = delayed + CASE WHEN due_ IS NOT NULL THEN total WHEN released_ <> '{}' THEN -total ELSE 0 END
  WHERE stream = stream_;
  IF total > 0 THEN
    PERFORM pg_notify('spillway', CASE WHEN due_ IS NULL THEN 'stream.' ELSE 'delay.' END || stream_);
  END IF;
  RETURN NEXT;
END $$;

-- The first row has the bounds in place of `last` and `stamp`. The others are chunks.
CREATE FUNCTION read_chunks(stream_ text, from_ bigint, events_ bigint, bytes_ bigint)
RETURNS TABLE (last bigint, stamp bigint, count bigint, "time" bigint, events bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  chunk record;
BEGIN
  SELECT s.trimmed_last + 1, s.last INTO last, stamp FROM streams s WHERE stream = stream_;
  IF NOT FOUND THEN RETURN; END IF;
  RETURN NEXT;
  from_ := greatest(from_, last);
  IF from_ > stamp THEN RETURN; END IF;
  FOR last, stamp, count, "time", events IN
    SELECT c.last, c.stamp, c.count, c.time, c.events FROM chunks c
    WHERE stream = stream_ AND c.last >= from_ ORDER BY c.last
  LOOP
    RETURN NEXT;
    bytes_ := bytes_ - length(events);
    EXIT WHEN bytes_ <= 0 OR last + 1 - from_ >= events_;
  END LOOP;
END $$;

-- Deletes the events up to `through_`, unless another has trimmed the stream since it was read.
CREATE FUNCTION trim_stream(
  stream_ text, expected_ bigint, through_ bigint, bytes_ bigint, ids_ bytea[], cut_ bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM begin_write();
  UPDATE streams SET trimmed_last = through_, trimmed_bytes = trimmed_bytes + bytes_
  WHERE stream = stream_ AND trimmed_last = expected_;
  IF NOT FOUND THEN RETURN; END IF;
  DELETE FROM chunks WHERE stream = stream_ AND last > expected_ AND last <= through_;
  DELETE FROM ids WHERE stream = stream_ AND id = ANY (ids_);
  IF cut_ > 0 THEN
    UPDATE chunks SET count = last - through_, events = substring(events FROM cut_::int + 1)
    WHERE stream = stream_
      AND last = (SELECT min(last) FROM chunks WHERE stream = stream_ AND last > through_);
  END IF;
END $$;

CREATE FUNCTION drop_unreadable(stream_ text, numbers_ bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM begin_write();
  WITH gone AS (DELETE FROM unreadable WHERE stream = stream_ AND number = ANY (numbers_) RETURNING 1)
  UPDATE streams SET unreadable = unreadable - (SELECT count(*) FROM gone) WHERE stream = stream_;
END $$;

-- For users. It only adds a row, which a node moves into the stream once it is committed, so an
-- open transaction holds no lock and no offset.
CREATE FUNCTION publish(
  stream text, data bytea, key text DEFAULT NULL, id text DEFAULT NULL, delay interval DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  spec declared;
BEGIN
  SELECT * INTO spec FROM declared d WHERE d.stream = publish.stream;
  IF NOT FOUND THEN
    RAISE undefined_object USING MESSAGE = format('Spillway has no stream %L', stream),
      HINT = 'A stream is known once a command such as `spillway check` has run on a topology that names it.';
  END IF;
  IF data IS NULL THEN
    RAISE null_value_not_allowed USING MESSAGE = format('an event for stream %s is NULL', stream);
  END IF;
  IF length(data) > spec.max_size THEN
    RAISE program_limit_exceeded USING MESSAGE = format(
      'an event of %s bytes is larger than the max_event_size of stream %s', length(data), stream);
  END IF;
  IF greatest(octet_length(key), octet_length(id)) > 1024 THEN
    RAISE program_limit_exceeded USING MESSAGE = 'a key or an id is longer than 1024 bytes';
  END IF;
  IF spec.format = 'json' THEN PERFORM convert_from(data, 'UTF8')::json; END IF;
  INSERT INTO incoming VALUES (
    stream, DEFAULT, convert_to(coalesce(key, ''), 'UTF8'), convert_to(coalesce(id, ''), 'UTF8'),
    (date_part('epoch', now() + delay) * 1e6)::bigint, data);
  PERFORM pg_notify('spillway', 'delay.' || stream);
END $$;

CREATE FUNCTION publish(
  stream text, data text, key text DEFAULT NULL, id text DEFAULT NULL, delay interval DEFAULT NULL)
RETURNS void LANGUAGE sql RETURN publish(stream, convert_to(data, 'UTF8'), key, id, delay);

CREATE FUNCTION publish(
  stream text, data json, key text DEFAULT NULL, id text DEFAULT NULL, delay interval DEFAULT NULL)
RETURNS void LANGUAGE sql RETURN publish(stream, data::text, key, id, delay);

CREATE FUNCTION publish(
  stream text, data jsonb, key text DEFAULT NULL, id text DEFAULT NULL, delay interval DEFAULT NULL)
RETURNS void LANGUAGE sql RETURN publish(stream, data::text, key, id, delay);
