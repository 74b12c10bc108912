-- Remember what a page holds, and count it for or against its URL patterns; see crawler/traps.
-- Takes:   run; url_parts and texts, as hashes; to_raise and to_reset, the counters to change if it is repetitive and
--          if it is not; max_texts; max_patterns
-- Returns: is_repetitive
-- include runs

local run = get_run(args.run)
if is_gone(run) or FULL then return { is_repetitive = false } end
local seen, repetitions = Key.SEEN_CONTENT(run.id), Key.REPETITIONS(run.id)

local function add(hashes)
  local added = 0
  for first = 1, #hashes, BATCH do added = added + call('SADD', seen, unpack(hashes, first, min(first + BATCH - 1, #hashes))) end
  return added
end

if call('SCARD', seen) > args.max_texts then call('UNLINK', seen) end
add(args.url_parts)
local is_repetitive = add(args.texts) == 0
-- A run that has ended needs none of this, and one that goes on can learn it again.
call('PEXPIRE', seen, DAY)

if not is_repetitive then
  for _, name in ipairs(args.to_reset) do call('HDEL', repetitions, name) end
else
  local has_room = call('HLEN', repetitions) < args.max_patterns
  for _, name in ipairs(args.to_raise) do
    if has_room or call('HGET', repetitions, name) then call('HINCRBY', repetitions, name, 1) end
  end
end
return { is_repetitive = is_repetitive }
