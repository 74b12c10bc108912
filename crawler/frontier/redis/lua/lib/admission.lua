-- Accepting requests. Marking one as seen and queueing it happen together or not at all.
--
-- A candidate is {fingerprint, host, site, priority, found_as, entry, unless_page, only_if_seen, variant,
-- domain, is_nofollow}; see candidates.py.
-- include seen
-- include leases
-- include variants
-- include nofollow_links

-- This is wider than the range of priorities, so that under a depth limit each host is crawled breadth first.
local RANKS_PER_LEVEL = 4000000

local function add_to_scope(run, site_or_folder)
  run.scope_size = run.scope_size + call('SADD', Key.SCOPE(run.id), site_or_folder)
  if site_or_folder:find('/') then run.has_folders = 1 end
end

local function is_in_scope(run, site_or_folder) return read_once('SISMEMBER', Key.SCOPE(run.id), site_or_folder) == 1 end

local function is_in_scoped_folder(run, site, entry)
  if run.has_folders == 0 then return false end
  local folder = site .. '/'
  for segment in entry:match('"https?://[^/]+/([^"?]*)'):gmatch('[^/]*/') do
    folder = folder .. segment
    if is_in_scope(run, folder) then return true end
  end
  return false
end

local function is_out_of_scope(run, site, entry)
  return not is_in_scope(run, site) and not is_in_scoped_folder(run, site, entry)
end

-- Whether some request has given this page, or still may.
local function has_page(run, fingerprint)
  return has_seen(run, fingerprint) and call('HGET', Key.CHAIN_ENDS(run.id), fingerprint) ~= ''
end

local function is_needless(run, unless_page, only_if_seen)
  if only_if_seen ~= '' and not has_seen(run, only_if_seen) then return true end
  return unless_page ~= '' and has_page(run, unless_page)
end

local function is_file(priority) return -priority == FILE_RANK end

local function queue_or_lease(run, name, priority, entry, at_front)
  local broker_queue, _, _, depth = read_entry(entry)
  if broker_queue == 'render' and run.dedicated == 0 then run.renders = 1 end
  local rank = (run.depth_limit > 0 and not is_file(priority) and depth * RANKS_PER_LEVEL or 0) - priority
  -- The workers must have capacity for two: this request, and one from whichever run has been served least.
  if run.simple == 1 and run.serial == 0 and run.depth_limit == 0 and may_lease(run, rank)
    and not would_starve_others(run, broker_queue, 2) then
    start_lease(run, name, rank, entry, 0)
  else
    enqueue(run, name, rank, entry, at_front)
  end
end

-- `domain` is the one whose budget the request counts against, if any.
local function refusal(run, name, site, priority, found_as, entry, domain)
  if site ~= '' and is_out_of_scope(run, site, entry) then return Reason.OUT_OF_SCOPE end
  if found_as == 'sitemap' then return nil end
  if run.depth_limit > 0 and select(4, read_entry(entry)) >= run.depth_limit then return Reason.TOO_DEEP end
  if run.max_per_host > 0 and not is_file(priority) and get_run_host(run, name).accepted >= run.max_per_host then
    return Reason.HOST_FULL
  end
  if found_as == 'link' and domain
    and tonumber(read_once('HGET', Key.DOMAINS(run.id), domain) or 0) >= run.max_per_domain then
    return Reason.DOMAIN_FULL
  end
  if found_as == 'link' and run.max_queued > 0 and run.queued + run.active >= run.max_queued then
    return Reason.QUEUE_FULL
  end
end

-- The caller's lease, if it still exists. Redis may have lost a batch of links that the page sent ahead of its
-- commit, as after a power cut. The page is then requeued, since nothing else would offer those links again.
local function lease_if_no_batch_lost()
  local lease = get_lease(args.token)
  if lease and lease.batches < args.batches then return requeue(lease) end
  return lease
end

-- Returns the refused candidates twice: by position for the caller, and by entry for the outbox.
local function admit(run, candidates)
  local positions, entries = {}, {}
  for position, candidate in ipairs(candidates) do
    local fingerprint, name, site, priority, found_as, entry, unless_page, only_if_seen, variant, domain, nofollow =
      unpack(candidate)
    local is_nofollow, budgeted_domain = nofollow == 1, run.max_per_domain > 0 and domain ~= '' and domain
    local reason = refusal(run, name, site, priority, found_as, entry, budgeted_domain)
    if not is_nofollow then note_ordinary_link(run, unless_page ~= '' and unless_page or fingerprint) end
    if is_needless(run, unless_page, only_if_seen) then
      -- There is nothing to fetch, and nothing to report.
    elseif not reason and mark_seen(run, fingerprint) then
      run.discovered = run.discovered + 1
      queue_or_lease(run, name, priority, entry, found_as == 'redirect')
      keep_variant(run, fingerprint, variant)
      if is_nofollow then note_nofollow_link(run, fingerprint) end
      if found_as ~= 'sitemap' and not is_file(priority) then
        local run_host = get_run_host(run, name)
        run_host.accepted = run_host.accepted + 1
      end
      if budgeted_domain then call('HINCRBY', Key.DOMAINS(run.id), budgeted_domain, 1) end
    elseif reason and not has_seen(run, fingerprint) then
      positions[#positions + 1] = { position - 1, reason }
      entries[#entries + 1] = { entry, reason }
    elseif not reason and (found_as == 'link' or found_as == 'seed') then
      count_if_differing(run, fingerprint, variant, entry)
    end
  end
  return positions, entries
end
