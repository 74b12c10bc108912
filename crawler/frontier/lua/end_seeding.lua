-- Let a run finish without waiting for a seeder.
-- Takes:   run; seeder with last_at, as in seed.lua; or idle, for all that have added nothing for that long
-- Returns: forgotten
-- include runs

local run = get_run(args.run)
if args.last_at and not is_gone(run) and run.seeded_at < args.last_at then return { forgotten = true } end
local key = run_key(run, 'seeders')
local seeders = call('HGETALL', key)
for i = 1, #seeders, 2 do
  if seeders[i] == args.seeder or (args.idle and NOW - seeders[i + 1] >= args.idle) then
    call('HDEL', key, seeders[i])
  end
end
finish_if_over(run)
return {}
