# frozen_string_literal: true

require_relative "numo_helper"

# Arrays as bytes, as text, in blocks, in Ractors and in the gem's other faces.
class ExchangeTest < NumoTest
  def test_marshal_has_the_originals_payload
    assert_equal [1, [2, 1], 0, "\1\0\2\0".b], Int16[[1, 2]].transpose.marshal_dump
    assert_equal [1, [1], 1, "\0\1".b], Int16[1].to_network.marshal_dump
    assert_equal [1, [9], 0, "\5\1".b], Bit[1, 0, 1, 0, 0, 0, 0, 0, 1].marshal_dump
    assert_equal [1, [1], 0, [:a]], RObject[:a].marshal_dump
    # The original leaves anything in the bits that are over.
    assert_cells [1, 0, 1], Bit.allocate.marshal_load([1, [3], 0, "\xF5".b])
  end

  def test_every_class_survives_marshal
    (NUMBERS + [Bit, RObject]).each do |type|
      [matrix(type).reverse, type.cast(1), type.zeros(0, 2)].each do |array|
        loaded = Marshal.load(Marshal.dump(array))
        assert_equal [type, array.shape, array.to_a], [loaded.class, loaded.shape, loaded.to_a]
      end
    end
  end

  def test_bad_bytes_change_nothing
    array = Int16[1, 2]
    [[1, [3], 0, "abcd"], [1, 2, 0, "abcd"], [2, [2], 0, "abcd"], []].each do |payload|
      assert_raises(ArgumentError) { array.marshal_load(payload) }
    end
    assert_raises(ArgumentError) { array.store_binary("abcd", 1) }
    assert_raises(ArgumentError) { Bit.new(9).store_binary("a") }
    assert_raises(ArgumentError) { Int16.from_binary("abcd", [2**62]) }
    assert_cells [1, 2], array
  end

  def test_inspect
    assert_equal "Numo::DFloat(view)#shape=[2,1]\n[[0.333333], \n [-inf]]",
                 DFloat[[1.0 / 3, -INFINITY]].transpose.inspect
    assert_equal "Numo::Int32#shape=[99]\n[#{[*0..20].join(', ')}, ...]", Int32.new(99).seq.inspect
    assert_equal [" [19], ", " ..."], Int32.new(99, 1).seq.inspect.lines(chomp: true).last(2)
    assert_equal "Numo::DComplex#shape=[]\n1-2i", DComplex.cast(1 - 2i).inspect
    assert_equal "Numo::Bit#shape=[2](empty)", Bit.new(2).inspect
    assert_equal [["1.0", "2.0"]], DFloat[[1, 2]].format_to_a("%.1f")
  end

  def test_parse_takes_only_literals
    assert_cells [[1.0, 31.0], [-2.5, 100.0]], DFloat.parse("1 0x1f; -2.5 1e2")
    assert_raises(ArgumentError) { DFloat.parse("1 exit") }
  end

  def test_blocks
    assert_equal [1, 4, 2, 5, 3, 6], matrix.transpose.each.to_a
    assert_equal [[1, 0, 0], [2, 0, 1]], matrix.each_with_index.first(2)
    assert_array Int32, [[1, 3, 5], [14, 16, 18]], (matrix.map_with_index { |cell, i, j| cell + (10 * i) + j })
    assert_cells [[1, 4], [2, 5], [3, 6]], matrix.each_over_axis(1).map(&:to_a)
  end

  def test_blocks_may_leave_early_or_see_any_shape
    assert_equal 2, (matrix.each { break _1 if _1 > 1 })
    assert_equal [6, [1, 0, 0]], [matrix.each.size, matrix.each_with_index.next]
    assert_equal [[[5, 0]], []], [Int32.cast(5), Int32.new(0, 2)].map { _1.each_with_index.to_a }
    assert_equal [[:a, 0, 0], [:b, 1, 0]], RObject[[:a], [:b]].each_with_index.to_a
    assert_raises(TypeError) { matrix.map { "one" } }
    assert_raises(RuntimeError) { Int32.new(2).each { flunk } }
  end

  def test_long_rows_become_arrays
    [31, 32, 33, 64, 70].each do |length|
      assert_equal (0...length * length).map { _1 * 1e300 }.each_slice(length).to_a,
                   (DFloat.new(length, length).seq * 1e300).to_a
    end
  end

  def test_robject_uses_its_objects_own_arithmetic
    assert_array RObject, [5r / 6, (2**70) + (1r / 2)], RObject[1r / 3, 2**70] + (1r / 2)
    assert_cells %w[aa bbb], RObject["a", "b"] * Int32[2, 3]
    assert_cells [[1], [2]], (RObject[1, 2].map { [_1] })
    assert_array Bit, [0, 1], RObject[:a, :b].eq(:b)
  end

  def test_frozen_arrays_are_shared_between_ractors
    assert_equal "true false [4.0, 6.0] [2, 1]", run_ruby(<<~RUBY)
      require "raido/numo"
      arrays = [Numo::DFloat[1, 2].freeze, Numo::DFloat[3, 4], Ractor.make_shareable(Numo::RObject[1, 2])]
      ractor = Ractor.new(*arrays) { |a, b, c| [a, b, (a + b).to_a, c.reverse.tap(&:inspect).to_a] }
      a, b, *cells = ractor.respond_to?(:take) ? ractor.take : ractor.value
      print [a.equal?(arrays[0]), b.equal?(arrays[1]), *cells.map(&:inspect)].join(" ")
    RUBY
  end

  def test_fuse_gives_the_eager_answer
    x = DFloat.new(3, 4).seq
    formula = ->(a, b) { (NMath.sqrt((a * a) + 1) - (2 * b[0, true])).clip(-1, 5).transpose }
    assert_equal formula.call(x, x), Numo.fuse(x, x, &formula)
    assert_equal 66.0, Numo.fuse(x) { |a| a.dot(DFloat.eye(4)).sum }
    scale = 2
    fused = Numo.fuse { (x * scale) + x }
    x.fill(0)
    assert_equal [false, 198.0], [fused.lazy?, fused.sum]
  end

  def test_carray_shares_cells_both_ways
    array = DFloat[1, 2]
    other = array.to_ca
    other[0] = 5
    NArray.share(other)[1] = 6
    assert_cells [[5.0, 6.0]] * 2, [array.to_a, other.to_a]
    other[0] = UNDEF
    assert_raises(ArgumentError) { NArray.share(other) }
    assert_raises(ArgumentError) { SFloat.cast(other) }
    assert_raises(RuntimeError) { DFloat[1].freeze.to_ca[0] = 2 }
  end

  def test_gradients
    weights = DFloat[[1, 2], [3, 4]]
    assert_array DFloat, [36.0, 50.0], Raido.grad(DFloat[1, 1]) { |x|
                                         (weights.dot(x)**2).sum - (12 * x[0]) - (18 * x[1])
                                       }
  end
end
