-- A hash is read once into a table, and `save` writes back the fields that changed. A field that is not stored
-- reads as 0. layout.py declares every field, and a test fails if a script uses any other.
-- include commands

local ZEROS = { __index = function() return 0 end }
-- By key: the hashes that have been read, and those that are to be deleted.
local loaded, deleted = {}, {}

-- A robots.txt may ask for a larger Crawl-delay than this.
local LARGEST_INTEGER = 2 ^ 53

-- Redis would print a number as a float, which takes several times as long.
local function as_text(value)
  if value == 0 then return '0' elseif value == 1 then return '1' end
  local is_integer = type(value) == 'number' and value % 1 == 0 and value < LARGEST_INTEGER
  return is_integer and format('%d', value) or value
end

local function hash(key)
  local cached = loaded[key]
  if cached then return cached.fields end
  -- `stored` holds names and values in turn.
  local fields, stored = {}, deleted[key] and {} or redis_call('HGETALL', key)
  for i = 2, #stored, 2 do
    local name = stored[i - 1]
    if not TEXT_FIELDS[name] then stored[i] = stored[i] + 0 end
    fields[name] = stored[i]
  end
  loaded[key] = { fields = setmetatable(fields, ZEROS), stored = stored, lifetime = 0, read_only = false }
  return fields
end

local function expiring_hash(key, lifetime)
  local fields = hash(key)
  loaded[key].lifetime = max(lifetime, loaded[key].lifetime)
  return fields
end

local function delete_hash(key)
  loaded[key], deleted[key] = nil, true
end

-- The list is reused for every hash, since a table is slow to grow.
local changes = {}

-- This empties the hash's table, so nothing may use that afterwards.
local function save_hash(key, cached)
  local fields, stored, size = setmetatable(cached.fields, nil), cached.stored, 0
  for i = 2, #stored, 2 do
    local name = stored[i - 1]
    local value = fields[name]
    if value == nil then
      redis_call('HDEL', key, name)
    elseif value ~= stored[i] then
      changes[size + 1], changes[size + 2], size = name, as_text(value), size + 2
    end
    fields[name] = nil
  end
  for name, value in pairs(fields) do
    if value ~= 0 then changes[size + 1], changes[size + 2], size = name, as_text(value), size + 2 end
  end
  if size == 0 then return end
  redis_call('HSET', key, unpack(changes, 1, size))
  if cached.lifetime > 0 then redis_call('PEXPIRE', key, format('%d', min(cached.lifetime, LARGEST_INTEGER))) end
end

local function save()
  send_all_delayed()
  local keys = {}
  for key in pairs(deleted) do keys[#keys + 1] = key end
  if #keys > 0 then redis_call('DEL', unpack(keys)) end
  for key, cached in pairs(loaded) do
    if not cached.read_only then (cached.save or save_hash)(key, cached) end
  end
end
