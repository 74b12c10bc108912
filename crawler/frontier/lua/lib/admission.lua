-- Accepting requests. Marking one seen and queueing it happen together or not at all.
--
-- A candidate is {fingerprint, host, site, priority, kind, entry}. An empty site needs no place in the scope.
-- include seen
-- include leases

-- Wider than the range of priorities, so that under a depth limit a host goes level by level.
local RANKS_PER_LEVEL = 4000000

local function add_to_scope(run, site)
  run.scope_size = run.scope_size + call('SADD', run_key(run, 'scope'), site)
end

local function place(run, name, priority, entry, at_front)
  local lane, _, _, depth = read_entry(entry)
  if lane == 'render' then run.renders = 1 end
  local rank = (run.depth_limit > 0 and depth * RANKS_PER_LEVEL or 0) - priority
  -- One place for this request, and one for the scheduler to give to whichever run needs it most.
  if run.simple == 1 and run.serial == 0 and run.depth_limit == 0 and may_lease(run)
    and not crowds_out_others(run, lane, 2) then
    start_lease(run, name, rank, entry, 0)
  else
    enqueue(run, name, rank, entry, at_front)
  end
end

local function refusal(run, candidate, in_scope)
  local name, site, kind = candidate[2], candidate[3], candidate[5]
  if site ~= '' then
    if in_scope[site] == nil then in_scope[site] = call('SISMEMBER', run_key(run, 'scope'), site) == 1 end
    if not in_scope[site] then return 'out_of_scope' end
  end
  if kind == 'sitemap' then return nil end
  if run.depth_limit > 0 and select(4, read_entry(candidate[6])) >= run.depth_limit then return 'too_deep' end
  if run.max_per_host > 0 and run_host(run, name).accepted >= run.max_per_host then return 'host_full' end
  if kind == 'link' and run.max_queued > 0 and run.queued + run.active >= run.max_queued then
    return 'queue_full'
  end
end

-- The caller's lease, unless it was lost. If Redis has forgotten a batch that the page sent ahead of its commit,
-- as after a power cut, the page starts again, since nothing else would offer those links.
local function lease_with_its_batches()
  local lease = get_lease(args.token)
  if lease and lease.batches < args.batches then return requeue(lease) end
  return lease
end

-- Returns the refused candidates twice: by position for the caller, and by entry for the outbox.
local function admit(run, candidates)
  local positions, entries, in_scope = {}, {}, {}
  for position, candidate in ipairs(candidates) do
    local fingerprint, name, kind, entry = candidate[1], candidate[2], candidate[5], candidate[6]
    local reason = refusal(run, candidate, in_scope)
    if not reason and mark_seen(run, fingerprint) then
      run.discovered = run.discovered + 1
      if kind ~= 'sitemap' then
        local own = run_host(run, name)
        own.accepted = own.accepted + 1
      end
      place(run, name, candidate[4], entry, kind == 'redirect')
    elseif reason and not has_seen(run, fingerprint) then
      positions[#positions + 1] = { position - 1, reason }
      entries[#entries + 1] = { entry, reason }
    end
  end
  return positions, entries
end
