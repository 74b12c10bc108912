-- Whether Redis has reached its memory limit.
-- Returns: full
-- include base

return { full = FULL }
