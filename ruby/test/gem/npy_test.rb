# frozen_string_literal: true

require "test_helper"
require "raido/carray"
require "raido/numo"

class NpyTest < Minitest::Test
  def setup = @folder = Dir.mktmpdir
  def teardown = FileUtils.remove_entry(@folder)
  def path = File.join(@folder, "cells.npy")

  def test_either_face_reads_what_the_other_writes
    Raido.save_npy(path, Numo::Int16[[1, 2, 3]].transpose)
    assert_equal CA_INT16([[1], [2], [3]]), Raido.load_npy(path)
    Raido.save_npy(path, CA_CMPLX64([2i]).lazy * 2)
    assert_equal Numo::SComplex[4i], Raido.load_npy(path, as: Numo::NArray)
  end

  def test_a_column_major_file
    header = "{'descr': '>u2', 'fortran_order': True, 'shape': (2, 2), }\n"
    File.binwrite(path, ["\x93NUMPY", 1, 0, header.size, header, 1, 2, 3, 4].pack("a6CCva*n4"))
    assert_equal CA_UINT16([[1, 3], [2, 4]]), Raido.load_npy(path)
  end

  def test_failures_leave_the_file
    assert_raises(Errno::ENOENT) { Raido.load_npy(path) }
    File.write(path, "text")
    assert_raises(ArgumentError) { Raido.save_npy(path, CA_INT([UNDEF])) }
    assert_match(/cells.npy/, assert_raises(IOError) { Raido.load_npy(path) }.message)
    assert_equal "text", File.read(path)
  end

  def test_the_default_face_is_one_that_is_loaded
    Raido.save_npy(path, CA_INT([1]))
    classes = %w[raido raido/numo].map { run_ruby("require #{_1.dump}; print Raido.load_npy(#{path.dump}).class") }
    assert_equal %w[CArray Numo::Int32], classes
  end
end
