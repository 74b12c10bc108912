-- List the running runs in which no request has ended lately. Only one caller in each interval gets an answer.
-- Takes:   interval; quiet_time
-- Returns: runs, as ids
-- include base

local ids = {}
if NOW - cluster.watched_at < args.interval then return { runs = ids } end
cluster.watched_at = NOW
for _, id in ipairs(call('SMEMBERS', Key.RUNNING())) do
  if NOW - tonumber(call('HGET', Key.RUN(id), 'progressed_at') or 0) > args.quiet_time then ids[#ids + 1] = id end
end
return { runs = ids }
