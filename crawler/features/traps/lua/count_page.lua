-- Count a page for or against its URL pattern; see `Tally` in redis_store.py.
-- Takes:   run; site; pattern; is_new; is_empty; is_counted; is_branch; credit; paid_off, a list of patterns;
--          facts, as hashes; links, as request ids; session_page, a hash; series; leader, a field's name;
--          ends_gap; site_allowance
-- Returns: skipped_links, the positions of the links that were skipped as a trap; waiting, the encoded requests
--          that deserve another look; empty_in_pattern; site_has_empty_pages
-- include seen_content

local MAX_FIELDS = 200000

local run = get_run(args.run)
if is_gone(run) or FULL then return { skipped_links = {}, waiting = '', empty_in_pattern = 0 } end
local seen, counts = open_seen_content(run), Key.OF_FEATURE(run.id, 'repetitions')
local has_room = call('HLEN', counts) < MAX_FIELDS
local waiting, skipped_links = '', {}

local function count_of(field) return tonumber(call('HGET', counts, field) or 0) end
local function raise(field, amount)
  if has_room or call('HEXISTS', counts, field) == 1 then call('HINCRBY', counts, field, amount) end
end
-- A count below zero is what is left of a retry's allowance, and stays.
local function lower(field, amount)
  local count = count_of(field)
  if count > 0 then call('HSET', counts, field, max(0, count - (amount or count))) end
end
local function start_afresh(pattern)
  lower('pattern ' .. pattern)
  waiting = waiting .. (call('HGET', counts, 'waiting ' .. pattern) or '')
  call('HDEL', counts, 'waiting ' .. pattern)
end

for _, fact in ipairs(args.facts) do seen.add(fact) end
for _, pattern in ipairs(args.paid_off) do
  local longer_by = max(1, count_of('pattern ' .. pattern)) - count_of('crossed ' .. pattern)
  if longer_by > 0 then raise('crossed ' .. pattern, longer_by) end
  start_afresh(pattern)
end
if args.credit > 0 then lower('pattern ' .. args.pattern, args.credit) end

if args.session_page and not seen.add(args.session_page) then
  if args.is_new then lower('copies ' .. args.site) else raise('copies ' .. args.site, 1) end
end

if not args.is_new then raise('site ' .. args.site, 0) end
if args.is_empty and args.is_counted then
  raise('site ' .. args.site, 1)
  raise('pattern ' .. args.pattern, 1)
  if args.is_branch then raise('branches ' .. args.site, 1) end
end

if args.series and count_of('site ' .. args.site) >= args.site_allowance then
  if not args.ends_gap then
    if has_room then call('HSETNX', counts, args.leader, args.series) end
  elseif call('HGET', counts, args.leader) == args.series then
    call('HDEL', counts, args.leader)
    start_afresh(args.pattern)
  end
end

-- An empty page may have linked to these first, so that they are in doubt or have been skipped already.
local site_has_empty_pages = call('HEXISTS', counts, 'site ' .. args.site) == 1
local links = site_has_empty_pages and args.links or {}
seen.add_all(links)
for position, id in ipairs(links) do
  local failure = call('HGET', Key.FAILED(run.id), id)
  if failure and failure:match('%S+$') == Reason.TRAP then skipped_links[#skipped_links + 1] = position - 1 end
end
seen.close()
-- The counts would end chains too early without the dates and links that are remembered beside them.
call('PEXPIRE', counts, DAY)
return {
  skipped_links = skipped_links,
  waiting = waiting,
  empty_in_pattern = count_of('pattern ' .. args.pattern),
  site_has_empty_pages = site_has_empty_pages,
}
