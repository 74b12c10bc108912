-- Lease the requests that have come due.
-- Takes:   serial_run and retrying, from a process that runs a crawl under --serial
-- Returns: released; due_in
-- include scheduler

local due_in = release(args.serial_run)
return { released = released, due_in = due_in }
