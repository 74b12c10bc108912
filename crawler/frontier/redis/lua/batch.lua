-- Run the calls that one worker has ready. They share the hashes that they read, and one pass of the scheduler.
-- Takes:   calls, each with the name of its script in `script`. Two blobs follow in ARGV for each commit.
-- Returns: replies, in order. The last successful commit's reply lists all the released tasks.
-- include admission
-- include feedback
-- include scheduler

local scripts = { claim = Script.claim, commit = Script.commit, end_fetch = Script.end_fetch }
local replies, next_blob, last_commit, should_release = {}, 3, nil, false

for position, own_args in ipairs(args.calls) do
  args = own_args
  local succeeded, reply = pcall(scripts[own_args.script], ARGV[next_blob], ARGV[next_blob + 1])
  if not succeeded then
    -- The calls before this one must not be left half written.
    save()
    error(reply)
  end
  if own_args.script == 'commit' then next_blob = next_blob + 2 end
  if reply.held then last_commit, should_release = reply, should_release or reply.may_release end
  replies[position] = reply
end

if should_release then release() end
if last_commit then last_commit.released = released end
return { replies = replies }
