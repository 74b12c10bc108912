-- The capacity of each broker queue's workers.
-- include base

-- Add a worker's capacity to its queue's, or take it away. Every script reads `cluster`, so a queue that has lost
-- its last worker leaves nothing there.
local function change_capacity(member, sign)
  local broker_queue, capacity = member:match('^(%S+) (%d+)')
  local room, busy = 'room:' .. broker_queue, 'busy:' .. broker_queue
  cluster[room] = cluster[room] + sign * capacity
  if cluster[room] > 0 or not broker_queue:find('^run%-') then return end
  cluster[room], cluster['read:' .. broker_queue] = nil, nil
  if cluster[busy] == 0 then cluster[busy] = nil end
end
