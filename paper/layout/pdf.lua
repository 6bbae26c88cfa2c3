-- Small print in a table's cell, on a line of its own if the table is wide.
function Span(span)
  if not span.classes:includes("note") then return nil end
  local start = span.classes:includes("below") and "#linebreak()#note[" or "#note["
  return pandoc.Inlines(pandoc.RawInline("typst", start)) .. span.content .. { pandoc.RawInline("typst", "];") }
end
