# frozen_string_literal: true

# Eager operators, each of which makes a new array, beside the original CArray.
Bench.suite "eager", raido: "raido/carray", rival: "carray" do
  operations = {
    "a + b" => [:float64, ->(a, b, _) { -> { a + b } }],
    "a * 2.5" => [:float64, ->(a, _, _) { -> { a * 2.5 } }],
    "a + b * c" => [:float64, ->(a, b, c) { -> { a + (b * c) } }],
    "a / b, float32" => [:float32, ->(a, b, _) { -> { a / b } }],
    "a - b, int32" => [:int32, ->(a, b, _) { -> { a - b } }],
    "a < b" => [:float64, ->(a, b, _) { -> { a < b } }],
    "a.sqrt" => [:float64, ->(a, _, _) { -> { a.sqrt } }],
    "a.exp" => [:float64, ->(a, _, _) { -> { a.exp } }],
    "a.sin" => [:float64, ->(a, _, _) { -> { a.sin } }],
    "a.sum" => [:float64, ->(a, _, _) { -> { a.sum } }]
  }

  { "10" => 10, "10^4" => 10**4, "10^6" => 10**6, "10^7" => 10**7 }.each do |label, cells|
    operations.each do |name, (type, operation)|
      row "#{name}, #{label} cells", group: cells == 10 ? "10 cells" : "from 10^4 cells", tolerance: 1e-6 do
        operands = [97, 89, 83].map { |period| (CArray.int32(cells).seq!(3, 7) % period).to_type(type) + 1 }
        operation.call(*operands)
      end
    end
  end
end
