-- Let a run finish without waiting for a command that was adding seeds.
-- Takes:   run; then seeder and last_at, as seed.lua does; or idle, to end all that have added none for that long
-- Returns: seeds_lost, as seed.lua does
-- include runs

local run = get_run(args.run)
if args.last_at and not is_gone(run) and run.seeded_at < args.last_at then return { seeds_lost = true } end
local key = Key.SEEDERS(run.id)
local seeders = call('HGETALL', key)
for i = 1, #seeders, 2 do
  if seeders[i] == args.seeder or (args.idle and NOW - seeders[i + 1] >= args.idle) then
    call('HDEL', key, seeders[i])
  end
end
finish_if_over(run)
return {}
