# frozen_string_literal: true

# Numo's everyday methods, beside the original Numo::NArray.
Bench.suite "numo", raido: "raido/numo", rival: "numo/narray" do
  operations = {
    "a + b" => ->(a, b) { -> { a + b } },
    "a * 2.5" => ->(a, _) { -> { a * 2.5 } },
    "2.5 * a" => ->(a, _) { -> { 2.5 * a } },
    "a.inplace * 1" => ->(a, _) { -> { a.inplace * 1 } },
    "a < b" => ->(a, b) { -> { Numo::Int8.cast(a < b) } },
    "sqrt(a)" => ->(a, _) { -> { Numo::NMath.sqrt(a) } },
    "sin(a)" => ->(a, _) { -> { Numo::NMath.sin(a) } },
    "a.sum" => ->(a, _) { -> { a.sum } },
    "a.max" => ->(a, _) { -> { a.max } },
    "a.dot(b)" => ->(a, b) { -> { a.dot(b) } },
    "a.sort" => ->(a, _) { -> { a.sort } },
    "a.dup" => ->(a, _) { -> { a.dup } }
  }
  subscripts = {
    "a[3]" => ->(a, _) { -> { a[3] } },
    "a[3] = 1.5" => ->(a, _) { -> { a[3] = 1.5 } },
    "a[2..7]" => ->(a, _) { -> { a[2..7] } }
  }

  { "10" => [10, operations.merge(subscripts)], "10^6" => [10**6, operations] }.each do |label, (cells, rows)|
    rows.each do |name, operation|
      row "#{name}, #{label} cells", group: "#{label} cells" do
        operation.call(*[97, 89].map { |period| Numo::DFloat.cast(Numo::Int32.new(cells).seq(3, 7) % period) + 1 })
      end
    end
  end
end
