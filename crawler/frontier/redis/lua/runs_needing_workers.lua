-- Find the runs for which a supervisor should start dedicated workers.
-- Returns: runs, as {id, name, whether it is spread}
-- include dedicated

local runs = {}
for _, id in ipairs(call('SMEMBERS', Key.DEDICATED_RUNS())) do
  local run = get_run(id)
  if run.state ~= 'running' then
    call('SREM', Key.DEDICATED_RUNS(), id)
  elseif run.held_open == 1 and run.serial == 0 then
    -- A spread run gets no further workers near its end, or each that closed would be replaced by another.
    local takes_more = run.spread == 1 and run.queued > 0 and run.closed == 0 and not is_budget_spent(run)
    if takes_more or count_dedicated_workers(run) == 0 then runs[#runs + 1] = { id, run.name, run.spread == 1 } end
  end
end
return { runs = runs }
