-- Keep the cookies that a response has set, unless its session has been renewed since the request was sent. A late
-- answer to an expired session would otherwise overwrite the cookies of the new login.
-- Takes:   run; name and generation, the session's; cookies
-- include sessions

local run = get_run(args.run)
local text = not is_gone(run) and call('HGET', table_key(run, 'sessions'), args.name)
if text and read_session(text).generation == args.generation then
  change_jar(run, jar_key(run, args.name), args.cookies)
end
return {}
