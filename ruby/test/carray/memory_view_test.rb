# frozen_string_literal: true

require "test_helper"
require "fiddle"
require "raido/carray"

class MemoryViewTest < Minitest::Test
  def table = CArray.int16(2, 3).seq!

  def test_another_library_reads_the_cells_where_they_lie
    cells = table
    Fiddle::MemoryView.export(cells) do |view|
      cells[1, 2] = -7
      assert_equal ["s", [2, 3], [6, 2], 12, false, -7],
                   [view.format, view.shape, view.strides, view.byte_size, view.readonly?, view[1, 2]]
    end
  end

  def test_a_consumer_that_asks_for_no_strides_gets_a_copy
    [table.flip(1), table[table > 2], table.freeze].each do |cells|
      Fiddle::MemoryView.export(cells) { |view| assert_equal [cells.dump_binary, true], [view.to_s, view.readonly?] }
    end
  end

  def test_foreign_bytes
    memory = Fiddle::Pointer.malloc(8, Fiddle::RUBY_FREE).tap { |pointer| pointer[0, 8] = [1, 2].pack("l*") }
    shared = CArray::Int32.wrap_memory_view(memory)
    copied = CArray.from_memory_view(memory, data_type: :int32)
    memory[4, 4] = [9].pack("l")
    assert_equal [CAWrap, [1, 9], [1, 2]], [shared.class, shared.to_a, copied.to_a]
    unaligned = Fiddle::Pointer.new(memory.to_i + 1, 4)
    assert_cells memory[1, 4].unpack("l"), CArray::Int32.from_memory_view(unaligned)
    assert_cells [true, false, false, false] * 2, CArray::Boolean.from_memory_view(memory)
    assert_raises(ArgumentError) { CArray::Boolean.wrap_memory_view(memory) }
    assert_raises(ArgumentError) { CArray.from_memory_view(memory) }
    assert_raises(ArgumentError) { CArray::Cmplx128.wrap_memory_view(memory) }
  end

  def test_a_view_of_a_wrap_keeps_the_producer_and_no_longer
    tag = Module.new
    views = Array.new(100) do |number|
      memory = Fiddle::Pointer.malloc(1, Fiddle::RUBY_FREE).tap { |pointer| pointer[0] = number }
      memory.extend(tag)
      CArray::UInt8.wrap_memory_view(memory).lazy + 0
    end
    GC.start && GC.compact
    assert_equal [*0..99], (views.map { |view| view[0] })
    views.clear
    3.times { GC.start || CArray.from_memory_view(table) }
    assert_operator ObjectSpace.each_object(tag).count, :<, 50
  end

  def test_wraps_keep_strides_and_write_through
    cells = table
    wrap = CArray.wrap_memory_view(cells.T.flip(0), mask: CA_UINT8([[0, 0], [2, 0], [0, 0]]))
    wrap[0, 1] = 50
    assert_equal [CAStride, [[2, 50], [UNDEF, 4], [0, 3]]], [wrap.class, wrap.to_a]
    assert_cells [[0, 1, 2], [3, 4, 50]], cells
    cells[0, 0] = UNDEF
    CArray.wrap_memory_view(cells.value)[0, 1] = 8
    assert_cells [UNDEF, 8, 2], cells[0, nil]
    assert_predicate CArray.wrap_memory_view(table.freeze), :read_only?
  end

  def test_what_cannot_be_shared
    masked = table.mask_eq(1)
    assert CArray.memory_view_available?(table)
    [masked, table.lazy + 1, [1]].each { |object| refute CArray.memory_view_available?(object) }
    assert_nil CArray.memory_view_reject_reason(table.T)
    assert_match(/mask/, assert_raises(ArgumentError) { CArray.from_memory_view(masked) }.message)
    assert_match(/strides/, assert_raises(ArgumentError) { CArray.wrap_memory_view(table[table > 2]) }.message)
    assert_cells [3, 4, 5], CArray.from_memory_view(table[table > 2])
    assert_raises(ArgumentError) { CArray.wrap_memory_view(table, data_type: :float32) }
  end
end
