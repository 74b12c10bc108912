-- Count the links that a seemingly new page has had trusted, and say whether to fetch it again.
-- Takes:   run; scopes, its site and its pattern; links; first_interval; longest_interval
-- Returns: is_due
-- include runs

local MAX_FIELDS = 200000
-- The first few pages are new whatever their noise.
local FEWEST_PAGES = 4

local run = get_run(args.run)
local counts = Key.OF_FEATURE(run.id, 'repetitions')
if is_gone(run) or FULL or call('HLEN', counts) >= MAX_FIELDS then return { is_due = false } end

local schedules, is_due = {}, false
for _, scope in ipairs(args.scopes) do
  local field = 'second fetch ' .. scope
  local stored = call('HGET', counts, field) or '0 0 ' .. args.first_interval
  local pages, links, interval = stored:match('(%d+) (%d+) (%d+)')
  local schedule = { field = field, pages = pages + 1, links = links + args.links, interval = tonumber(interval) }
  is_due = is_due or (schedule.pages >= FEWEST_PAGES and schedule.links >= schedule.interval)
  schedules[#schedules + 1] = schedule
end
for _, schedule in ipairs(schedules) do
  if is_due then schedule.links, schedule.interval = 0, min(2 * schedule.interval, args.longest_interval) end
  call('HSET', counts, schedule.field, table.concat({ schedule.pages, schedule.links, schedule.interval }, ' '))
end
return { is_due = is_due }
