-- A run: its budgets, its state and its outbox.
-- include idle_runs

local function is_gone(run) return run.state == 0 end

-- These save building a key for each use.
local runs_by_id, run_hosts_by_run = {}, {}

-- A lease can outlive its run, and must not create the deleted run's keys again.
local function get_run(id)
  if runs_by_id[id] then return runs_by_id[id] end
  local key = Key.RUN(id)
  local run = hash(key)
  if is_gone(run) then
    run.id = id
    loaded[key].read_only = true
  end
  runs_by_id[id] = run
  return run
end

local function get_run_host(run, name)
  local run_hosts = run_hosts_by_run[run] or {}
  if not run_hosts[name] then
    local key = Key.RUN_HOST(run.id, name)
    run_hosts[name], run_hosts_by_run[run] = hash(key), run_hosts
    loaded[key].read_only = is_gone(run)
  end
  return run_hosts[name]
end

local function get_stats(run) return hash(Key.STATS(run.id)) end

local function count_stat(run, name, amount)
  if not is_gone(run) then get_stats(run)[name] = get_stats(run)[name] + (amount or 1) end
end

-- Only workers advance the run's time, so time without workers does not count against --max-time.
local function elapsed(run)
  local since = NOW - run.ticked_at
  return run.elapsed + ((run.state == 'running' and since <= LEASE) and since or 0)
end

local function is_out_of_time(run) return run.max_time > 0 and elapsed(run) >= run.max_time end

local function is_out_of_pages(run) return run.max_pages > 0 and run.pages >= run.max_pages end

-- Files are still fetched once the page budget is spent, or the last items would lack theirs.
local function is_budget_spent(run, rank)
  return (rank ~= FILE_RANK and is_out_of_pages(run)) or is_out_of_time(run)
end

-- The rank of the queued requests that the budgets are last to stop.
local function last_rank(run) return run.queued_files > 0 and FILE_RANK or nil end

local function store_is_behind(run)
  return run.committed - run.drained >= OUTBOX_ENTRIES
    or run.committed_bytes - run.drained_bytes >= OUTBOX_BYTES
end

local function may_fetch(run, rank)
  return run.state == 'running' and not FULL and not is_budget_spent(run, rank) and not store_is_behind(run)
end

-- Every lease may become a page, so leases count against the page budget in advance.
local function may_lease(run, rank)
  return may_fetch(run, rank) and run.held_until <= NOW
    and (run.max_pages == 0 or rank == FILE_RANK or run.pages + run.active < run.max_pages)
end

local function remove_from_running(id)
  call('SREM', Key.RUNNING(), id)
  call('SREM', Key.FINISHING(), id)
  call('ZREM', Key.WAKE_TIMES(), id)
end

local function set_state(run, state)
  run.elapsed, run.ticked_at = elapsed(run), 0
  run.state, run.progressed_at, run.needs_finishing, run.finisher_until = state, NOW, 0, 0
  if state == 'running' then
    call('SREM', Key.FINISHING(), run.id)
    call('SADD', Key.RUNNING(), run.id)
    if run.dedicated == 1 then call('SADD', Key.DEDICATED_RUNS(), run.id) end
    set_wake_time(run, 0)
  else
    run.asleep_until = 0
    remove_from_running(run.id)
  end
end

local function has_no_work(run) return run.active == 0 and (run.queued == 0 or is_budget_spent(run, last_rank(run))) end

local function ask_for_finishing(run)
  run.needs_finishing, run.finisher_until = 1, 0
  call('SADD', Key.FINISHING(), run.id)
end

local function finish_if_over(run)
  if run.state == 'running' and run.held_open == 0 and run.committed == run.drained and has_no_work(run)
    and call('EXISTS', Key.SEEDERS(run.id)) == 0 then
    set_state(run, 'finished')
    ask_for_finishing(run)
  end
end

local function count_elapsed_time(run) run.elapsed, run.ticked_at = elapsed(run), NOW end

local function add_to_outbox(run, payload, refused, files)
  wake_run(run)
  run.committed, run.progressed_at = run.committed + 1, NOW
  run.committed_bytes = run.committed_bytes + #payload + #files
  call('XADD', Key.OUTBOX(run.id), '*', 'count', as_text(run.committed), 'bytes', as_text(run.committed_bytes),
    'payload', payload, 'refused', #refused > 0 and cjson.encode(refused) or '[]', 'files', files)
end
