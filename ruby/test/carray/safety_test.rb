# frozen_string_literal: true

require "test_helper"
require "raido/carray"
require "timeout"

# Misuse gives an exception, and the collector, threads and processes get along with arrays.
class SafetyTest < Minitest::Test
  # A number whose conversion runs a block.
  class Meddler < Numeric
    def initialize(&meddle)
      super()
      @meddle = meddle
    end

    def to_f = @meddle.call.then { 1.0 }
  end

  def own_methods = CArray.public_instance_methods(false).sort

  # Native methods do not tell whether they take a block.
  def call(array, name, args)
    method = array.public_method(name)
    method.source_location ? method.call(*args) : method.call(*args) { 1 }
  end

  # Cells that would take hours to compute, and need little memory.
  def vast = (CArray.double(1 << 21, 1).lazy + CArray.double(1, 1 << 21)).sin

  def test_an_array_that_is_not_initialised_raises
    [CArray, CScalar, CABlock].product(own_methods, [[], [1]]) do |kind, name, args|
      call(kind.allocate, name, args)
    rescue StandardError => e
      refute_match(/fault in Raido/, e.message)
    end
  end

  def test_no_argument_is_a_fault
    odd = [nil, -1, 0, 2, 1.5, Float::NAN, 2**62, -2**63, 2**64, "x", :_, [], [2, -1], 3..0, UNDEF, true, 1i, {},
           CA_INT([1, 0]), CA_INT(1), CArray.double(0), CA_BOOLEAN([1, UNDEF]).lazy]
    random = Random.new(5)
    receivers = [-> { CA_INT([[1, 2], [UNDEF, 4]]) }, -> { CArray.cmplx64(0, 2) }, -> { CA_DOUBLE(2) },
                 -> { CA_BOOLEAN([1, 0]).lazy }]
    own_methods.product(receivers) do |name, receiver|
      (FULL ? 40 : 2).times do
        args = Array.new(random.rand(1..3)) { odd.sample(random:) }
        call(receiver.call, name, args)
      rescue StandardError, NoMemoryError => e
        refute_match(/fault in Raido/, e.message, "#{name} #{args.inspect}")
      end
    end
  end

  def test_impossible_shapes
    assert_raises(ArgumentError) { CArray.int8(-1) }
    assert_raises(ArgumentError) { CArray.int8(*[1] * 17) }
    assert_raises(RangeError) { CArray.int8(2**64) }
    assert_raises(NoMemoryError) { CArray.double(2**40, 2**40) }
    assert_raises(NoMemoryError) { CArray.double(2**50) }
    assert_raises(NoMemoryError) { CA_INT(1).broadcast_to(2**50).to_a }
  end

  def test_arguments_may_change_the_receiver_while_they_are_read
    array = CArray.double(1000)
    shrink = Meddler.new { array.send(:initialize, :int8, [1]) }
    assert_raises(IndexError) { array[999] = shrink }
    assert_cells [1.0], array + shrink
    rows = [[Meddler.new { rows.each(&:clear) }, 2], [3, 4]]
    assert_raises(ArgumentError, TypeError) { CA_DOUBLE(rows) }
    assert_raises(FrozenError) { array[0] = Meddler.new { array.freeze } }
  end

  def test_a_view_outlives_what_its_parent_held
    parent = CA_INT([1, 2, 3])
    view = parent[1..]
    parent.send(:initialize, :int8, [1])
    GC.start
    assert_cells [2, 3], view
  end

  def test_views_keep_their_parents_through_compaction
    views = Array.new(200) { |n| CArray.int32(2, 2).seq!(n).T[0, nil] }
    GC.compact
    assert_equal (0...200).to_a, views.map { _1.parent.parent[0] }
  end

  def test_under_a_stressed_collector
    stress_collector
    cells = ((2**70) * CA_DCOMPLEX([[1i, UNDEF], [2, 3]]).T[:ne, 3]).each_with_index.to_a
    GC.stress = false
    assert_equal [[Complex(0, 2**70), 0], [2**71, 1]], cells
  end

  def test_dropped_arrays_are_collected
    peak = run_ruby(<<~RUBY)
      require "raido/carray"
      30.times { CArray.double(10_000_000).T }
      print File.read("/proc/self/status")[/VmHWM:\\s*(\\d+)/, 1]
    RUBY
    assert_operator Integer(peak), :<, 1 << 20
  end

  def test_threads_share_an_array
    array = CArray.int32(300_000)
    Array.new(4) { Thread.new { 5.times { array.add!(1) && array[0] } } }.each(&:join)
    assert array.eq(20).all
  end

  def test_long_work_can_be_stopped
    assert_raises(Timeout::Error) { Timeout.timeout(0.1) { vast == vast.abs } }
    worker = Thread.new { vast == vast.abs }
    sleep 0.05
    assert worker.kill.join(20)
    assert_cells [2], CA_INT([1]) + 1
  end

  def test_a_harmless_signal_leaves_work_running
    worker = Thread.new { vast == vast.abs }
    3.times { sleep(0.02) && worker.wakeup }
    assert_predicate worker, :alive?
  ensure
    worker.kill.join
  end

  def test_a_child_can_write_what_another_thread_was_writing
    assert_equal "true", run_ruby(<<~RUBY)
      require "raido/carray"
      array = CArray.double(1_000_000)
      Thread.new { loop { array.add!(1) } }
      sleep 0.05
      print(Array.new(3) { Process.wait2(fork { exit!(array.fill(2).eq(2).all) }).last }.all?(&:success?))
    RUBY
  end

  def test_ractors_share_a_frozen_array
    assert_equal "[[2, 4], [3, 6]]", run_ruby(<<~RUBY)
      require "raido/carray"
      array = Ractor.make_shareable(CA_INT([0, 1, 2])[1..])
      ractors = [2, 3].map { |n| Ractor.new(array, n) { |shared, factor| (shared * factor).to_a } }
      print(ractors.map { _1.respond_to?(:value) ? _1.value : _1.take })
    RUBY
  end
end
