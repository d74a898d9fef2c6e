-- Comes before a rebuild's writes, and turns them to a generation that nobody reads yet.
local live_state, live_front = state, front
state, front = prefix .. 'draft:state', prefix .. 'draft:front'

