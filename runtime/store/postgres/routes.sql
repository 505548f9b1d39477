-- A route's commits. Each returns 0 if the caller no longer owns the route.

-- `serial_` grows with each call, so one that was given up on and comes late changes nothing.
-- Returns the route as it was.
CREATE FUNCTION as_owner(route_ text, epoch_ bigint, serial_ bigint) RETURNS routes LANGUAGE plpgsql AS $$
DECLARE
  own routes;
BEGIN
  PERFORM begin_write();
  SELECT * INTO own FROM routes r WHERE route = route_ AND epoch = epoch_ AND serial < serial_
    AND (session = 0 OR EXISTS (SELECT FROM nodes n WHERE n.session = r.session AND NOT ended))
  FOR UPDATE;
  RETURN own;
END $$;

CREATE FUNCTION add_notices(times_ bigint[], kinds_ bytea[], routes_ bytea[], messages_ bytea[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM begin_write();
  INSERT INTO notices (time, kind, route, message) SELECT * FROM unnest(times_, kinds_, routes_, messages_);
  DELETE FROM notices WHERE id IN (
    SELECT id FROM notices WHERE id <= currval('notices_id_seq') - 1000 FOR UPDATE SKIP LOCKED);
END $$;

CREATE FUNCTION put_documents(names_ bytea[], expiries_ bigint[], bodies_ bytea[], guard_ bytea, guard_body_ bytea)
RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  PERFORM begin_write();
  IF guard_ <> '' THEN
    PERFORM FROM documents WHERE name = guard_ AND body = guard_body_ FOR SHARE;
    IF NOT FOUND THEN RETURN 0; END IF;
  END IF;
  INSERT INTO documents SELECT DISTINCT ON (name) name, expires, body
  FROM unnest(names_, expiries_, bodies_) WITH ORDINALITY given (name, expires, body, n)
  ORDER BY name, n DESC
  ON CONFLICT (name) DO UPDATE SET expires = excluded.expires, body = excluded.body;
  DELETE FROM documents WHERE name IN (
    SELECT name FROM documents WHERE expires < (SELECT clock()) FOR UPDATE SKIP LOCKED);
  RETURN 1;
END $$;

-- `rows_` has, for each row: position, published, due, tempo. `row_texts_`: key, history, lane, data.
-- `dead_` has position, published, reason, died; `dead_texts_`: key, history, error, data.
CREATE FUNCTION commit_route(
  route_ text, epoch_ bigint, serial_ bigint, stamp_ bigint, progress_ bytea,
  rows_ bigint[], row_texts_ bytea[], erase_ bigint[],
  dead_ bigint[], dead_texts_ bytea[], erase_dead_ bigint[],
  lanes_ bytea[], gate_dues_ bigint[], gate_tempos_ bigint[],
  parcel_stamps_ bigint[], parcel_streams_ bytea[], parcels_ bytea[],
  reply_ids_ bigint[], replies_ bytea[], mail_sessions_ bigint[], mail_ bytea[], read_mail_ bigint[],
  times_ bigint[], kinds_ bytea[], routes_ bytea[], messages_ bytea[],
  discard_from_ bigint, hurry_ bigint, laning_ text)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  own routes := as_owner(route_, epoch_, serial_);
BEGIN
  IF own.route IS NULL THEN RETURN 0; END IF;
  UPDATE routes SET progress = progress_, serial = serial_, stamp = stamp_, touched = clock()
  WHERE route = route_;
  IF stamp_ <> 0 AND stamp_ = own.stamp THEN RETURN 1; END IF;

  IF erase_dead_ <> '{}' THEN DELETE FROM dead WHERE route = route_ AND position = ANY (erase_dead_); END IF;
  FOR i IN 1 .. cardinality(rows_) BY 4 LOOP
    INSERT INTO aside VALUES (route_, rows_[i], row_texts_[i], rows_[i + 1], row_texts_[i + 1],
      row_texts_[i + 2], rows_[i + 2], rows_[i + 3], row_texts_[i + 3])
    ON CONFLICT (route, position) DO UPDATE SET history = excluded.history, lane = excluded.lane,
      due = excluded.due, tempo = excluded.tempo;
  END LOOP;
  IF erase_ <> '{}' THEN DELETE FROM aside WHERE route = route_ AND position = ANY (erase_); END IF;
  FOR i IN 1 .. cardinality(dead_) BY 4 LOOP
    INSERT INTO dead VALUES (route_, dead_[i], dead_texts_[i], dead_[i + 1], dead_texts_[i + 1],
      dead_[i + 2], dead_[i + 3], dead_texts_[i + 2], dead_texts_[i + 3])
    ON CONFLICT (route, position) DO UPDATE SET history = excluded.history,
      reason = excluded.reason, died = excluded.died, error = excluded.error;
  END LOOP;
  IF lanes_ <> '{}' THEN
    DELETE FROM gates WHERE route = route_ AND lane = ANY (lanes_);
    INSERT INTO gates SELECT route_, * FROM unnest(lanes_, gate_dues_, gate_tempos_) given (lane, due, tempo)
    WHERE tempo >= 0;
  END IF;

  IF discard_from_ IS NOT NULL THEN DELETE FROM aside WHERE route = route_ AND position >= discard_from_; END IF;
  IF hurry_ = 1 THEN
    UPDATE aside SET due = 0 WHERE route = route_ AND due > 0;
    UPDATE gates SET due = 0 WHERE route = route_ AND due > 0;
  END IF;
  IF laning_ IS NOT NULL THEN
    UPDATE aside SET lane = CASE laning_ WHEN 'single' THEN '' WHEN 'keys' THEN nullif(key, '') END
    WHERE route = route_;
    DELETE FROM gates WHERE route = route_;
    INSERT INTO gates SELECT route_, lane, 0, max(tempo) FROM aside
    WHERE route = route_ AND lane IS NOT NULL GROUP BY lane;
  END IF;

  IF parcels_ <> '{}' THEN
    INSERT INTO outbox (route, stamp, stream, events)
    SELECT route_, * FROM unnest(parcel_stamps_, parcel_streams_, parcels_);
  END IF;
  FOR i IN 1 .. cardinality(reply_ids_) LOOP
    UPDATE inbox SET reply = replies_[i] WHERE id = reply_ids_[i];
  END LOOP;
  IF read_mail_ <> '{}' THEN DELETE FROM mail WHERE session = 0 AND route = route_ AND id = ANY (read_mail_); END IF;
  IF mail_ <> '{}' THEN
    INSERT INTO mail (route, session, body) SELECT route_, * FROM unnest(mail_sessions_, mail_);
    PERFORM pg_notify(channel_of(node), 'mail.' || route_) FROM nodes WHERE session = ANY (mail_sessions_);
  END IF;
  IF times_ <> '{}' THEN PERFORM add_notices(times_, kinds_, routes_, messages_); END IF;
  RETURN 1;
END $$;

-- With no new name, it deletes all of the route's state but its outbox.
CREATE FUNCTION move_route(route_ text, epoch_ bigint, serial_ bigint, name_ text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
  own routes := as_owner(route_, epoch_, serial_);
BEGIN
  IF own.route IS NULL THEN RETURN 0; END IF;
  DELETE FROM routes WHERE route = route_;
  IF name_ IS NULL THEN
    DELETE FROM aside WHERE route = route_;
    DELETE FROM gates WHERE route = route_;
    DELETE FROM dead WHERE route = route_;
    DELETE FROM inbox WHERE route = route_;
    DELETE FROM mail WHERE route = route_;
  ELSE
    INSERT INTO routes VALUES (name_, clock(), own.progress)
    ON CONFLICT (route) DO UPDATE SET progress = own.progress;
    UPDATE aside SET route = name_ WHERE route = route_;
    UPDATE gates SET route = name_ WHERE route = route_;
    UPDATE dead SET route = name_ WHERE route = route_;
    UPDATE outbox SET route = name_ WHERE route = route_;
    UPDATE mail SET route = name_ WHERE route = route_;
  END IF;
  RETURN 1;
END $$;

-- A plan that is made while a table is small is kept, and must not scan it once it is large.
DO $$
DECLARE
  name regprocedure;
BEGIN
  FOR name IN SELECT p.oid FROM pg_proc p JOIN pg_language l ON l.oid = prolang
    WHERE pronamespace = 'spillway'::regnamespace AND lanname = 'plpgsql'
    AND proname NOT IN ('begin_write', 'is_held', 'as_owner')
  LOOP
    EXECUTE format('ALTER FUNCTION %s SET search_path = spillway, pg_temp SET enable_seqscan = off '
                   'SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan', name);
  END LOOP;
END $$;
