-- Keep the cookies that a response has set, unless its session has been renewed since the request was sent. A late
-- answer to an expired session would otherwise overwrite the cookies of the new login.
-- Takes:   run; name and generation, the session's; cookies
-- include session_jars

local run = get_run(args.run)
local text = not is_gone(run) and call('HGET', Key.SESSION_TABLE(run.id, 'sessions'), args.name)
if text and read_session(text).generation == args.generation then
  change_jar(run, Key.SESSION_COOKIES(run.id, args.name), args.cookies)
end
return {}
