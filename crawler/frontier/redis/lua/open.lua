-- Make a run the current one of its crawl, or change its config if it already is.
-- Takes:   name, run, number; replaces, the run that the caller found to be current; config; limits;
--          seeder, the id of a command that is about to add seeds; start, serial and writes_files
-- Returns: conflict, if another command got there first; full, if Redis has no memory left
-- include dedicated

local current = call('HGET', Key.CRAWLS(), args.name) or nil
if current ~= args.run and current ~= args.replaces then return { conflict = true } end
upgrade_format()
local run = hash(Key.RUN(args.run))
if current ~= args.run then
  -- Replacing a run frees its memory.
  if FULL and not current then return { full = true } end
  if current then
    remove_from_running(current)
    call('SADD', Key.DELETED(), current)
    delete_hash(Key.RUN(current))
  end
  call('HSET', Key.CRAWLS(), args.name, args.run)
  run.id, run.name, run.number, run.state, run.started_at = args.run, args.name, args.number, 'stopped', NOW
end

call('SET', Key.CONFIG(run.id), args.config)
local was_dedicated = run.dedicated == 1
for name, value in pairs(args.limits) do run[name] = value end
if not was_dedicated or not has_no_work(run) then hold_open(run) end
run.version = run.version + 1
wake_run(run)
if args.writes_files then run.has_unwritten_files = 1 end
if args.seeder then call('HSET', Key.SEEDERS(run.id), args.seeder, NOW) end
if args.start then
  run.serial, run.lost_results, run.held_until, run.spider_problem_at = args.serial and 1 or 0, 0, 0, 0
  run.stop_reason = nil
  if run.state ~= 'running' then set_state(run, 'running') end
end
finish_if_over(run)
return {}
