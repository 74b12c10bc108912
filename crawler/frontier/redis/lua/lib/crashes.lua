-- Which requests are charged when a worker dies or hangs. See "A page that hangs or kills its worker" in the manual.
-- include leases

-- "culprit", "suspect" or nothing. Without its supervisor's report, every page that a worker was busy with is suspect.
local function blame_for(lease)
  local report = Key.CRASH_REPORT(lease.worker)
  if call('EXISTS', report) == 1 then return call('HGET', report, lease.token) end
  return not WAITING[lease.state] and lease.stalled == 0 and 'suspect'
end

local function requeue_after_crash(lease)
  local run, blame = get_run(lease.run), blame_for(lease)
  if blame == 'suspect' then
    lease.entry = add_to_entry(lease.entry, 0, 1)
  elseif blame and not is_gone(run) then
    -- A culprit gets one more try. The second time, it is given enough crashes to fail without being run again.
    local request = redis.sha1hex(lease.entry:sub((select(5, read_entry(lease.entry)))))
    if call('SADD', Key.CULPRITS(run.id), request) == 0 then
      call('SREM', Key.CULPRITS(run.id), request)
      lease.entry = add_to_entry(lease.entry, 0, CRASHES_BEFORE_ALONE + 1)
    end
  end
  if blame then count_stat(run, 'crashes') end
  requeue(lease)
end
