-- What every script starts with: its arguments, the clock, and access to hashes.
--
-- The keys, each after the project's prefix. Times are milliseconds on Redis's clock.
--
--   format                   string  the version of this schema
--   crawls                   hash    a crawl's name -> the id of its current run
--   running                  set     ids of runs in the state `running`
--   doomed                   set     ids of runs whose keys are still being removed
--   cluster                  hash    for each lane: room, busy, and how far its broker queue has been read
--   workers                  zset    "LANE ROOM NAME" by the time it counts as gone
--   lost-broker              string  the broker's address, for 3 s after a worker last lacked it
--   lease:TOKEN              hash    one released request; see leases.lua
--   deadlines                zset    tokens by the time their lease expires
--   unreceived:LANE          zset    tokens that no worker has received, by the time they were released
--   host:HOST                hash    the clock and connections that all crawls share; see hosts.lua
--   loans:HOST               zset    connections lent to rendered pages, by when they lapse
--   robots:ORIGIN            string  robots.txt, for at most a day
--   robots-job:ORIGIN        hash    who is fetching it, and where its redirects have led
--   run:ID                   hash    state, limits and counts
--   run:ID:config            string  options, spider and result store, as JSON
--   run:ID:stats             hash    counts by reason and status; bytes and latencies
--   run:ID:seeders           hash    commands that are still adding seeds -> when they last did
--   run:ID:scope             set     sites (host and port) that links may lead to
--   run:ID:private           set     private hosts that were given as seeds
--   run:ID:origins           hash    the seeds' origins -> the credentials in the seed's URL, if any
--   run:ID:seen:N            set     a shard of the seen fingerprints; see seen.lua
--   run:ID:bloom:N           string  a layer of the Bloom filter that takes their place
--   run:ID:ready             zset    hosts with queued requests, by when to look at them next
--   run:ID:host:HOST         hash    this run's counts and settings for one host
--   run:ID:ranks:HOST        zset    the ranks at which a host has a queue; the lowest goes first
--   run:ID:queue:RANK:HOST   list    queued entries
--   run:ID:waiting           set     tokens of leases that are not being fetched or parsed
--   run:ID:failed            hash    a failed request's id -> "PAGES ITEMS REASON": what it added to the counts
--   run:ID:robots:ORIGIN     hash    this run's failures to get robots.txt
--   run:ID:cookies:SITE      hash    cookies
--   run:ID:outbox            stream  committed results on their way to the result store

local P = ARGV[1]
local args = cjson.decode(ARGV[2])
local call, min, max, floor = redis.call, math.min, math.max, math.floor

local clock = call('TIME')
local NOW = clock[1] * 1000 + floor(clock[2] / 1000)
local DAY = 86400000

-- Redis applies its memory limit only to a script's first write. This probe writes nothing but finds out;
-- the DEL then lets the script run whole. Scripts that would start new work look at FULL and hold back.
local probe = redis.pcall('SET', P .. 'format', FORMAT, 'NX')
local FULL = type(probe) == 'table' and probe.err ~= nil
if FULL then call('DEL', P .. 'nothing') end

-- Hashes are read once into tables, in which a missing field is 0, and `save` writes back what changed.
local TEXT = {
  id = true, name = true, state = true, run = true, host = true, slot = true, lane = true, entry = true,
  owner = true, worker = true, token = true, url = true, reason = true, detail = true, drainer = true,
  spider_problem = true, store_problem = true,
}
local ZEROS = { __index = function() return 0 end }
local loaded = {}

local function hash(key, is_new)
  local held = loaded[key]
  if held then return held.fields end
  local fields, before = {}, {}
  local flat = is_new and {} or call('HGETALL', key)
  for i = 1, #flat, 2 do
    local name = flat[i]
    local value = TEXT[name] and flat[i + 1] or tonumber(flat[i + 1])
    fields[name], before[name] = value, value
  end
  loaded[key] = { fields = setmetatable(fields, ZEROS), before = before }
  return fields
end

local function forget(key)
  loaded[key] = nil
  call('DEL', key)
end

local function save()
  for key, held in pairs(loaded) do
    local changed, fields, before = {}, held.fields, held.before
    if not held.unsaved then
      for name, value in pairs(fields) do
        if value ~= (before[name] or 0) then
          changed[#changed + 1], changed[#changed + 2] = name, value
        end
      end
      for name in pairs(before) do
        if rawget(fields, name) == nil then call('HDEL', key, name) end
      end
    end
    if #changed > 0 then
      call('HSET', key, unpack(changed))
      if held.lifetime then call('PEXPIRE', key, floor(held.lifetime)) end
    end
  end
end

local function expiring_hash(key, lifetime)
  local fields = hash(key)
  loaded[key].lifetime = max(lifetime, loaded[key].lifetime or 0)
  return fields
end
