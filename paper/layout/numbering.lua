-- Numbers tables, figures and equations alike for every format, and turns @tbl:name, @fig:name and @eq:name into links.
local kinds = { tbl = "Table", fig = "Figure", eq = "Equation" }
local counts, names = {}, {}

local function numbered(id)
  local kind = id:match("^(%a+):")
  if names[id] then error("two things are labelled " .. id) end
  counts[kind] = (counts[kind] or 0) + 1
  names[id] = kinds[kind] .. "\u{a0}" .. counts[kind]
  return counts[kind]
end

local function captioned(block)
  if block.identifier == "" then return nil end
  numbered(block.identifier)
  local lead = pandoc.Inlines({ pandoc.Strong((names[block.identifier]:gsub("\u{a0}", " ")) .. "."), pandoc.Space() })
  block.caption.long = { pandoc.Plain(lead .. pandoc.utils.blocks_to_inlines(block.caption.long)) }
  return block
end

local function equation(span)
  if not span.identifier:match("^eq:") then return nil end
  span.content[1].text = span.content[1].text .. " \\qquad (" .. numbered(span.identifier) .. ")"
  return span
end

local function reference(cite)
  local id = cite.citations[1].id
  if not kinds[id:match("^(%a+):")] then return nil end
  return pandoc.Link(names[id] or error("nothing is labelled " .. id), "#" .. id)
end

return { { Table = captioned, Figure = captioned, Span = equation }, { Cite = reference } }
