-- Leases, leads and mail. Every time here is on the server's clock.

-- No node could speak while the server was down.
CREATE FUNCTION silence(renewed bigint) RETURNS bigint LANGUAGE sql
RETURN clock() - greatest(renewed, (date_part('epoch', pg_postmaster_start_time()) * 1e6)::bigint);

CREATE FUNCTION channel_of(node text) RETURNS text LANGUAGE sql
RETURN 'spillway_' || left(encode(sha256(convert_to(node, 'UTF8')), 'hex'), 32);

-- Whether a route's owner keeps `asker` out. A lead that is silent or leaving does not, since
-- taking its place takes no claim from its workers.
CREATE FUNCTION is_held(route routes, asker bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  IF route.session = 0 THEN RETURN clock() - route.touched < 5000000; END IF;
  RETURN EXISTS (
    SELECT FROM nodes n WHERE n.session = route.session AND NOT n.ended
    AND n.session <> asker AND silence(greatest(n.renewed, route.touched)) < n.patience
    AND NOT (n.leaving AND EXISTS (SELECT FROM nodes WHERE session = asker AND NOT leaving)));
END $$;

-- Returns the new session, or the node that has the name. `seen_` is a renewal of that node which
-- the caller has seen go stale.
CREATE FUNCTION join_fleet(
  node_ text, home_ text, description_ text, lease_ bigint, patience_ bigint, seen_ bigint)
RETURNS TABLE (session_ bigint, other text, renewed_ bigint, wait bigint) LANGUAGE plpgsql AS $$
BEGIN
  PERFORM begin_write();
  UPDATE fleet SET last_session = last_session + 1 RETURNING last_session INTO session_;
  RETURN QUERY SELECT 0::bigint, description, renewed, patience FROM nodes
    WHERE node = node_ AND NOT ended AND home <> home_ AND renewed <> seen_
    AND silence(renewed) < lease;
  IF FOUND THEN RETURN; END IF;
  DELETE FROM nodes WHERE node = node_ OR (ended AND clock() - renewed > 86400e6);
  INSERT INTO nodes VALUES (node_, session_, home_, description_, lease_, patience_, clock());
  DELETE FROM statuses WHERE node NOT IN (SELECT node FROM nodes);
  INSERT INTO statuses VALUES (node_, true, '') ON CONFLICT (node) DO UPDATE SET wanted = true, status = '';
  DELETE FROM mail WHERE session > 0 AND session NOT IN (SELECT session FROM nodes WHERE NOT ended);
  PERFORM pg_notify('spillway', 'fleet');
  RETURN NEXT;
END $$;

CREATE FUNCTION leave_fleet(session_ bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM begin_write();
  UPDATE nodes SET ended = true WHERE session = session_;
  PERFORM pg_notify('spillway', 'fleet');
END $$;

-- Returns nothing if the session has ended. Otherwise: the clock, the newest session, the live
-- sessions, and the topics whose rings the node may have missed.
CREATE FUNCTION renew(session_ bigint, leaving_ bigint, may_judge_ bigint, led_ bytea[])
RETURNS TABLE (number bigint, topic text) LANGUAGE plpgsql AS $$
DECLARE
  own nodes;
BEGIN
  PERFORM begin_write();
  SELECT * INTO own FROM nodes WHERE session = session_ AND NOT ended FOR UPDATE;
  IF NOT FOUND THEN RETURN; END IF;
  UPDATE nodes SET renewed = clock(), leaving = leaving_ = 1 WHERE session = session_;
  -- One that has been silent itself cannot tell whether the others had a way to speak.
  UPDATE nodes SET ended = true WHERE session IN (
    SELECT session FROM nodes WHERE may_judge_ = 1 AND clock() - own.renewed < own.patience
    AND NOT ended AND silence(renewed) > lease     FOR UPDATE SKIP LOCKED);
  IF FOUND OR own.leaving <> (leaving_ = 1) THEN PERFORM pg_notify('spillway', 'fleet'); END IF;
  IF led_ IS NOT NULL THEN
    UPDATE routes SET session = NULL WHERE session = session_ AND convert_to(route, 'UTF8') <> ALL (led_);
  END IF;

  RETURN QUERY SELECT clock(), NULL::text;
  RETURN QUERY SELECT last_session, NULL::text FROM fleet
    UNION ALL (SELECT session, NULL FROM nodes WHERE NOT ended ORDER BY session);
  RETURN QUERY
    SELECT 0::bigint, 'lead.' || route FROM routes r WHERE team IS NOT NULL
      AND session IS DISTINCT FROM session_ AND NOT is_held(r, session_)
    UNION SELECT 0, 'mail.' || route FROM mail WHERE session = session_
    UNION SELECT 0, 'mail.' || route FROM routes r WHERE session = session_
      AND EXISTS (SELECT FROM mail m WHERE m.session = 0 AND m.route = r.route)
    UNION SELECT 0, 'status-due' FROM statuses WHERE node = own.node AND wanted;
END $$;

-- Returns the new epoch, or NULL. `session_` is 0 for a command, which has no team.
CREATE FUNCTION own_route(route_ text, session_ bigint, team_ text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  epoch_ bigint;
BEGIN
  PERFORM begin_write();
  FOR look IN 1 .. 2 LOOP
    IF EXISTS (SELECT FROM routes r WHERE (route = route_ OR (team = team_ AND session > 0))
               AND is_held(r, session_)) THEN
      RETURN NULL;
    END IF;
    -- Only one that may succeed waits for the lock, and then looks again.
    IF look = 1 THEN UPDATE fleet SET version = version; END IF;
  END LOOP;
  UPDATE routes SET session = NULL, epoch = epoch + 1
  WHERE team = team_ AND session > 0 AND session <> session_;
  INSERT INTO routes AS old VALUES (route_, clock(), NULL, session_, team_, clock())
  ON CONFLICT (route) DO UPDATE SET epoch = old.epoch + 1, session = session_, serial = 0,
    team = coalesce(team_, old.team), touched = clock()
  RETURNING epoch INTO epoch_;
  RETURN epoch_;
END $$;

CREATE FUNCTION release_route(route_ text, epoch_ bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM begin_write();
  UPDATE routes SET session = NULL WHERE route = route_ AND epoch = epoch_;
  PERFORM pg_notify('spillway', 'lead.' || route) FROM routes WHERE route = route_ AND team IS NOT NULL;
END $$;

CREATE FUNCTION exchange_mail(
  route_ text, session_ bigint, read_through_ bigint, as_lead_ bigint, to_lead_ bytea[], most_ bigint)
RETURNS TABLE (id_ bigint, for_session bigint, body_ bytea) LANGUAGE plpgsql AS $$
BEGIN
  IF to_lead_ <> '{}' THEN
    PERFORM begin_write();
    INSERT INTO mail (route, session, body) SELECT route_, 0, unnest(to_lead_)
    WHERE EXISTS (SELECT FROM nodes WHERE session = session_ AND NOT ended);
    PERFORM pg_notify(channel_of(node), 'mail.' || route_)
    FROM routes JOIN nodes USING (session) WHERE route = route_;
  END IF;
  DELETE FROM mail WHERE session = session_ AND route = route_ AND id <= read_through_;
  RETURN QUERY SELECT id, session, body FROM mail
    WHERE session = session_ AND route = route_ AND id > read_through_ ORDER BY id LIMIT most_;
  IF as_lead_ = 1 THEN
    RETURN QUERY SELECT id, session, body FROM mail WHERE session = 0 AND route = route_
      ORDER BY id LIMIT most_;
  END IF;
END $$;
