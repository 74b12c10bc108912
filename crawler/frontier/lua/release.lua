-- Release what has come due.
-- Takes:   serial and counting_down, from the serial engine
-- Returns: messages; due_in
-- include scheduler

local due_in = release(args.serial)
return { messages = messages, due_in = due_in }
