-- Read a session, and what one request needs of it. This changes nothing.
-- Takes:   run; name, the session's; site and id, the request's
-- Returns: the fields of `SessionView` in store.py
-- include sessions

local run = get_run(args.run)

local function value(kind, key) return type(key) == 'string' and call('HGET', table_key(run, kind), key) or '' end

local text = value('sessions', args.name)
local session = text ~= '' and read_session(text) or {}
return {
  now = NOW,
  session = text,
  proxy = value('proxies', session.proxy),
  renewals = value('renewals', args.id),
  cookies = site_cookies(run, jar_key(run, args.name), args.site),
  login_is_alive = session.phase == 'logging_in' and call('EXISTS', Key.LEASE(session.login_token)) == 1,
  restarts = run.version + run.fresh_starts,
}
