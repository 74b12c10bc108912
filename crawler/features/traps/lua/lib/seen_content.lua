-- The hashes of what a run's pages have held, and of other facts about them; see redis_store.py.
--
-- There are two generations. When the newer is full, it takes the older one's place. A hash that is met again
-- joins the newer, so what a trap's pages keep repeating is never forgotten.
-- include runs

local GENERATION_SIZE = 250000
local MEMBERS_IN_COMMAND = 1000

local function open_seen_content(run)
  local newer = Key.OF_FEATURE(run.id, 'seen-content')
  local older = newer .. ':older'
  if call('SCARD', newer) > GENERATION_SIZE then
    call('UNLINK', older)
    call('RENAME', newer, older)
  end
  local has_older, seen = call('EXISTS', older) == 1, {}

  function seen.has(member)
    return call('SISMEMBER', newer, member) == 1 or (has_older and call('SISMEMBER', older, member) == 1)
  end
  -- Returns whether it is new.
  function seen.add(member)
    return call('SADD', newer, member) == 1 and not (has_older and call('SISMEMBER', older, member) == 1)
  end
  -- Adds many members in few commands. Returns the set of those that are new.
  function seen.add_all(members)
    local new = {}
    for first = 1, #members, MEMBERS_IN_COMMAND do
      local last, missing = min(#members, first + MEMBERS_IN_COMMAND - 1), {}
      for position, is_member in ipairs(call('SMISMEMBER', newer, unpack(members, first, last))) do
        if is_member == 0 then missing[#missing + 1] = members[first + position - 1] end
      end
      if #missing > 0 then
        call('SADD', newer, unpack(missing))
        local in_older = has_older and call('SMISMEMBER', older, unpack(missing)) or {}
        for position, member in ipairs(missing) do new[member] = in_older[position] ~= 1 end
      end
    end
    return new
  end
  -- A run that has ended needs none of this, and one that goes on can learn it again.
  function seen.close() call('PEXPIRE', newer, DAY) end
  return seen
end
