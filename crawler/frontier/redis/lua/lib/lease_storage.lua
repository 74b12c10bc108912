-- How a lease is stored. It is read or written four times for each page, and a field of a hash costs as much as a
-- whole command. So its hash has only `entry`, `run` and `packed`, which holds the other fields as MessagePack.
-- A lease from Redis format 1 has a field for each, and stays so until it ends.
-- include base

-- These two give the order of the stored values. A new field goes last.
local function pack_lease(lease)
  return cmsgpack.pack(lease.run, lease.state, lease.lane, lease.host, lease.rank, lease.slot, lease.received,
    lease.worker, lease.owner, lease.stalled, lease.unproven, lease.resends, lease.awaits_resend, lease.sent_at,
    lease.turn_at, lease.claimed_at, lease.overdue_at, lease.batches)
end

local function unpack_lease(token, entry, packed)
  local run, state, lane, host, rank, slot, received, worker, owner, stalled, unproven, resends, awaits_resend, sent_at,
    turn_at, claimed_at, overdue_at, batches = cmsgpack.unpack(packed)
  return {
    token = token, entry = entry, run = run, state = state, lane = lane, host = host, rank = rank, slot = slot,
    received = received, worker = worker, owner = owner, stalled = stalled, unproven = unproven, resends = resends,
    awaits_resend = awaits_resend, sent_at = sent_at, turn_at = turn_at, claimed_at = claimed_at,
    overdue_at = overdue_at, batches = batches,
  }
end

local function save_lease(key, cached)
  local lease = cached.fields
  local packed = pack_lease(lease)
  if lease.entry ~= cached.entry then
    redis_call('HSET', key, 'packed', packed, 'entry', lease.entry, 'run', lease.run)
  elseif packed ~= cached.packed then
    redis_call('HSET', key, 'packed', packed)
  end
end

local function new_lease(lease)
  loaded[Key.LEASE(lease.token)] = { fields = setmetatable(lease, ZEROS), save = save_lease }
  return lease
end

local function get_lease(token)
  local key = Key.LEASE(token)
  if loaded[key] then return loaded[key].fields end
  local stored = deleted[key] and {} or redis_call('HMGET', key, 'packed', 'entry')
  if not stored[1] then return stored[2] and hash(key) or nil end
  local lease = setmetatable(unpack_lease(token, stored[2], stored[1]), ZEROS)
  loaded[key] = { fields = lease, save = save_lease, packed = stored[1], entry = stored[2] }
  return lease
end
