-- The fingerprints a run has seen, as decimal 64-bit integers.
-- include runs

-- The exact set is many small sets, because Redis stores 8 bytes for each integer while a set holds at most 512.
-- Linear hashing splits one shard whenever the average size passes this. The fullest shards hold twice as many.
local SHARD_AVERAGE = 180

local function shard_bits(fingerprint) return math.abs(tonumber(fingerprint:sub(-12))) end

local function power_of_two_within(n)
  local _, exponent = math.frexp(n)
  return 2 ^ (exponent - 1)
end

local function shard_of(run, fingerprint)
  local shards = run.splits + 1
  local half = power_of_two_within(shards)
  local index = shard_bits(fingerprint) % (2 * half)
  local shard = as_text(index < shards and index or index - half)
  return Key.SEEN(run.id, shard)
end

local function split_shard(run)
  local new = run.splits + 1
  local half = power_of_two_within(new)
  local source, moving = Key.SEEN(run.id, new - half), {}
  for _, fingerprint in ipairs(call('SMEMBERS', source)) do
    if shard_bits(fingerprint) % (2 * half) == new then moving[#moving + 1] = fingerprint end
  end
  if #moving > 0 then
    call('SADD', Key.SEEN(run.id, new), unpack(moving))
    call('SREM', source, unpack(moving))
  end
  run.splits = new
end

-- A scalable Bloom filter: when a layer is full, another is added, an eighth to a quarter of the size of all before
-- it. The first layers take equal shares of the error rate and later ones ever less, so the shares sum to that rate.
local SMALLEST_LAYER, LARGEST_LAYER, EQUAL_LAYERS = 2 ^ 17, 2 ^ 28, 51
local layers_of = {}

local function bloom_layers(run)
  local layers = layers_of[run.id] or { bytes = 0, capacity = 0 }
  layers_of[run.id] = layers
  while layers.capacity <= run.seen do
    local n = #layers + 1
    local bytes = min(power_of_two_within(max(layers.bytes / 4, SMALLEST_LAYER)), LARGEST_LAYER)
    local error_rate = run.bloom / (EQUAL_LAYERS + 1) / 2 ^ max(0, n - EQUAL_LAYERS)
    -- Redis adds a header, which would push an exact power of two into the allocator's next size.
    local bits = (bytes - 64) * 8
    layers[n] = {
      key = Key.BLOOM(run.id, n), bits = bits, probes = math.ceil(-math.log(error_rate) / math.log(2)),
    }
    layers.bytes = layers.bytes + bytes
    layers.capacity = layers.capacity + floor(bits * math.log(2) / layers[n].probes)
  end
  return layers
end

-- The probes come from triple hashing modulo this prime. With double hashing, all of a fingerprint's probes
-- sometimes hit one bit, which keeps the error rate above 1 in 100,000 however many probes there are.
local PRIME = 2 ^ 48 - 59

local function bloom_hashes(fingerprint)
  local digest = redis.sha1hex(fingerprint)
  return tonumber(digest:sub(1, 12), 16), tonumber(digest:sub(13, 24), 16), tonumber(digest:sub(25, 36), 16)
end

local function layer_has(layer, at, step, step_change)
  for _ = 1, layer.probes do
    if call('GETBIT', layer.key, format('%d', at % layer.bits)) == 0 then return false end
    at, step = (at + step) % PRIME, (step + step_change) % PRIME
  end
  return true
end

local function bloom_has(layers, at, step, step_change)
  for n = #layers, 1, -1 do
    if layer_has(layers[n], at, step, step_change) then return true end
  end
  return false
end

local function bloom_add(layers, at, step, step_change)
  local layer, fields = layers[#layers], {}
  -- The layer is created at its full size, since Redis doubles a string that grows.
  if call('EXISTS', layer.key) == 0 then call('SETBIT', layer.key, layer.bits - 1, 0) end
  for i = 0, layer.probes - 1 do
    local bit = format('%d', at % layer.bits)
    fields[4 * i + 1], fields[4 * i + 2], fields[4 * i + 3], fields[4 * i + 4] = 'SET', 'u1', bit, '1'
    at, step = (at + step) % PRIME, (step + step_change) % PRIME
  end
  call('BITFIELD', layer.key, unpack(fields))
end

local function has_seen(run, fingerprint)
  if run.bloom > 0 then return bloom_has(bloom_layers(run), bloom_hashes(fingerprint)) end
  return call('SISMEMBER', shard_of(run, fingerprint), fingerprint) == 1
end

-- True if the fingerprint is new.
local function mark_seen(run, fingerprint)
  if run.bloom > 0 then
    local layers, at, step, step_change = bloom_layers(run), bloom_hashes(fingerprint)
    if bloom_has(layers, at, step, step_change) then return false end
    bloom_add(layers, at, step, step_change)
  elseif call('SADD', shard_of(run, fingerprint), fingerprint) == 0 then
    return false
  elseif run.seen >= (run.splits + 1) * SHARD_AVERAGE then
    split_shard(run)
  end
  run.seen = run.seen + 1
  return true
end
