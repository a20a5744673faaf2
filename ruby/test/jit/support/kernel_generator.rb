# frozen_string_literal: true

# Writes the statements of a random `jit_for` block over the index `i`, which Ruby can run too.
#
# Integers stay small, so that Ruby never needs a Bignum where the kernel wraps.
class KernelGenerator
  # Each array's type. `low` and `high` overlap, `grid` has a row for each `i`, and `pick` holds subscripts.
  READ = { x: :float64, y: :float64, p: :int32, q: :uint8, pick: :int64 }.freeze
  WRITTEN = { out: :float64, sum: :float64, low: :float64, high: :float64, count: :int32, bytes: :uint8,
              total: :int64, grid: :float64 }.freeze
  SCALARS = %i[shift width gain flag].freeze

  # `hazard` is the chance that a subscript reaches another iteration's cell, and `risk` that something can fail.
  def initialize(random, hazard:, risk:)
    @random = random
    @hazard = hazard
    @risk = risk
    @locals = { float: %w[f g], integer: %w[a b] }
    @indices = []
    @names = 0
  end

  def body
    start = ["f = x[i]", "g = gain", "a = p[i]", "b = q[i]", "w = CArray.double(5)"]
    [*start, *statements(3, 5), *(failure if @risk.positive?), "out[i] += f + g + a + b + w[2]"].join("\n")
  end

  private

  def chance?(probability) = @random.rand < probability
  def one_of(*choices) = choices.sample(random: @random).then { _1.is_a?(Proc) ? _1.call : _1 }
  def statements(depth, most) = Array.new(@random.rand(1..most)) { statement(depth) }
  def block(depth) = statements(depth - 1, 3).join("\n")

  def statement(depth)
    return one_of(-> { branch(depth) }, -> { repeat(depth) }) if depth.positive? && chance?(0.45)
    return failure if chance?(@risk / 2)

    one_of(-> { assignment }, -> { assignment }, -> { store }, -> { store }, -> { jump })
  end

  def failure
    one_of("raise \"stop\" if #{condition(1)} && i > 40", "a = 99 / (i - 50)", "f = x[i + (i / 45 * 2000)]",
           "b = (1.0 / (i - 55)).round")
  end

  def jump = "#{@indices.empty? ? 'next' : one_of('next', 'break')} if #{condition(1)}"

  def assignment
    real, whole = @locals.values.map { one_of(*_1) }
    one_of("#{real} = #{float(3)}", "#{real} += #{float(2)}", "#{whole} = (#{integer(3)}) % 1009",
           "#{whole} += #{integer(1)} & 15", "f, g = g, #{float(1)}", "#{real} = y[i] if y[i] > #{real}")
  end

  def store
    one_of("#{float_cell} = #{float(2)}", "#{float_cell} += #{float(1)}", "count[#{subscript}] += #{integer(1)}",
           "bytes[#{subscript}] = #{integer(2)}", "total[0] += #{integer(1)}", "w[#{integer(1)} % 5] = #{float(1)}",
           "w[#{@random.rand(5)}] += #{float(1)}")
  end

  def branch(depth)
    one_of(-> { "if #{condition(2)}\n#{block(depth)}\nend" },
           -> { "unless #{condition(1)}\n#{block(depth)}\nelse\n#{block(depth)}\nend" },
           -> { "if #{condition(1)}\n#{block(depth)}\nelsif #{condition(1)}\n#{block(depth)}\nend" })
  end

  # Every inner index stays within 1...width.
  def repeat(depth)
    index = "k#{@names += 1}"
    head = one_of("(1...width).each", "(width - 1).downto(1)", "(1..3).each", "1.step(width - 1, 2)",
                  "(1..#{@indices.last || 2}).each", "(1...(q[i] % width)).each", nil)
    @indices.push(index)
    inner = block(depth)
    test = condition(1)
    @indices.pop
    return "#{head} do |#{index}|\n#{inner}\nend" if head
    return "#{index} = 1\nwhile #{index} < width\n#{inner}\n#{index} += 2\nend" unless inner.include?("next")

    "#{index} = 0\nwhile #{index} < 3 && #{test.gsub(index, '1')}\n#{index} += 1\n#{inner}\nend"
  end

  def subscript
    return "i" unless chance?(@hazard)

    one_of("i - 1", "i + 1", "i - 2", "i + shift", "0", "pick[i]", "i / 2", chance?(@risk) ? "2 * i" : "i")
  end

  def float_cell
    column = @indices.empty? ? @random.rand(3) : "#{one_of(*@indices)}#{one_of('', '', ' - 1')}"
    one_of("out[#{subscript}]", "sum[#{subscript}]", "grid[#{subscript}, #{column}]", "grid[i, #{column}]",
           chance?(@hazard) ? "#{one_of('low', 'high')}[i]" : "sum[i]")
  end

  def float(depth)
    if depth.zero?
      return one_of(*@locals[:float], "x[#{subscript}]", "y[i + 1]", "gain", -> { float_cell }, "w[#{@random.rand(5)}]",
                    @random.rand(-2.0..2.0).round(2).to_s)
    end

    left = float(depth - 1)
    one_of(-> { "(#{left} #{one_of('+', '-', '*', '/')} #{float(depth - 1)})" }, -> { "(#{left} * #{float(0)})" },
           -> { "(#{left} + #{integer(depth - 1)})" }, "(#{left}).abs", "Math.sqrt((#{left}).abs)", "(#{left} % 1.5)",
           -> { "(#{condition(depth - 1)} ? #{left} : #{float(depth - 1)})" }, "((#{left})**2)")
  end

  def integer(depth)
    if depth.zero?
      return one_of("(#{one_of(*@locals[:integer])} % 997)", *@indices, "i", "p[#{subscript}]", "q[i - 1]", "shift",
                    "bytes[#{subscript}]", "(count[i] % 100)", @random.rand(-9..9).to_s)
    end

    left = integer(depth - 1)
    one_of(-> { "(#{left} #{one_of('+', '-', '&', '|', '^')} #{integer(depth - 1)})" }, "(#{left} * q[i])",
           -> { "(#{left} #{one_of('/', '%')} #{divisor})" }, "(#{left} #{one_of('<<', '>>')} (p[i] % 7 - 3))",
           "(#{left} #{one_of('<<', '>>')} 3)", "(#{left}).abs", "(#{left}).clamp(-50, 70)", -> { rounding },
           -> { "(#{condition(depth - 1)} ? #{left} : #{integer(0)})" })
  end

  def divisor = chance?(@risk) ? "(i - 50)" : one_of("3", "-7", "8", "(q[i] + 1)", "(p[i] | 1)")

  def rounding
    "(#{chance?(@risk) ? "#{float(1)} % 64.0" : 'y[i] * 10'}).#{one_of('floor', 'ceil', 'round', 'to_i')}"
  end

  def condition(depth)
    order = one_of("<", "<=", ">", ">=", "!=")
    if depth.zero? || chance?(0.5)
      return one_of("#{float(0)} #{order} #{float(0)}", "#{integer(0)} #{order} #{integer(0)}", "flag", "i.even?")
    end

    one_of(-> { "(#{condition(depth - 1)} #{one_of('&&', '||')} #{condition(depth - 1)})" },
           -> { "!(#{condition(depth - 1)})" }, -> { "#{integer(depth)} #{order} #{integer(0)}" })
  end
end
