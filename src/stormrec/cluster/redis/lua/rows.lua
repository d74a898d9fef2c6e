-- Comes before the scripts that take rows, as four columns. Gives each row's key and value.
local function each_row()
  local keys, heads, lengths, tails = unpack(ARGV, 3, 6)
  local width, row, from = #heads * 8 / #keys, 0, 1
  local blank = string.rep('\0', width)
  return function()
    if row * 8 < #keys then
      local to = from + struct.unpack('<I4', lengths, row * 4 + 1)
      local value = string.sub(heads, row * width + 1, row * width + width)
      if to > from then
        value = value .. string.sub(tails, from, to - 1)
      end
      row, from = row + 1, to
      return string.sub(keys, row * 8 - 7, row * 8), value ~= blank and value
    end
  end
end

