# frozen_string_literal: true

require "test_helper"
require "pathname"
require "raido/carray"

class FilesTest < Minitest::Test
  TYPES = %i[boolean int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32 float64 cmplx64 cmplx128].freeze

  # Big-endian, with a mask and attributes.
  SAMPLE = File.expand_path("samples/depths.ca", __dir__)

  def depths = CA_INT16([[258, UNDEF, -2], [0, 1, 7]]).set_attr(:units, "m").set_attr(:range, [-1.5, Float::INFINITY])

  def patched(offset, bytes) = File.binread(SAMPLE).tap { |file| file[offset, bytes.bytesize] = bytes.b }

  def test_the_stored_sample
    loaded = CArray.load(Pathname(SAMPLE))
    assert_equal [depths, depths.attrs], [loaded, loaded.attrs]
    assert_equal File.binread(SAMPLE), CArray.dump(depths, endian: CA_BIG_ENDIAN)
  end

  def test_every_type_in_either_order
    TYPES.product(%i[big little]) do |type, endian|
      cells = CA_INT([[1, 0, UNDEF], [0, 1, 1]]).to_type(type).T
      assert_equal cells, CArray.load(CArray.dump(cells, endian:))
    end
    assert_equal [2, 0], CArray.load(CArray.dump(CArray.int8(2, 0))).shape
  end

  def test_a_stream_holds_several
    IO.pipe do |reader, writer|
      [depths, depths.lazy + 1].each { |array| CArray.save(array, writer) }
      writer.close
      assert_equal [depths, depths + 1], Array.new(2) { CArray.load(reader) }
    end
  end

  def test_marshal
    arrays = [depths, depths[nil, 1..], depths.lazy * 2, CA_DOUBLE(1.5)]
    loaded = Marshal.load(Marshal.dump(arrays))
    assert_equal arrays, loaded
    assert_equal [[CArray, CArray, CArray, CScalar], "m"], [loaded.map(&:class), loaded[1].attr(:units)]
  end

  def test_damaged_files_are_refused
    whole = File.binread(SAMPLE)
    vast = patched(24, [2**20, 2**20].pack("q>2"))
    vast[160, 40] = [2**40, 256, 2**41, 256 + (2**41), 2**40].pack("Q>5")
    vast[17] = "\0"
    damaged = [0, 7, 100, 260, 270, whole.size - 1].map { whole[0, _1] } +
              [vast, patched(0, "x"), patched(9, "x"), patched(12, "\2"), patched(18, "\x10"), patched(19, "\x11"),
               patched(24, "\xff"), patched(159, "\0\1"), patched(175, "\1"), patched(274, "!ruby/object:Object {")]
    damaged.each do |bytes|
      assert_match(/cannot load/, assert_raises(RuntimeError) { CArray.load(StringIO.new(bytes)) }.message)
    end
    IO.pipe do |reader, writer|
      writer.write(vast) && writer.close
      assert_raises(RuntimeError) { CArray.load(reader) }
    end
  end

  def test_a_trailer_is_plain_data
    texts = ["{attrs: #{'[' * 200_000}", "{attrs: {a: &x [1], b: *x}}", "{attrs: {a: !ruby/object:Object {}}}", "[1]"]
    texts.each do |text|
      bytes = patched(208, [text.size].pack("Q>"))[0, 274] + text
      assert_match(/trailer/, assert_raises(RuntimeError) { CArray.load(bytes) }.message)
    end
    attrs = { "a" => ["2024-01-02", ":b", "no", "", "é\n", nil, true, 1e300, { "<<" => 2**70 }] }
    assert_equal attrs, CArray.load(CArray.dump(depths.copy.set_attr(:a, attrs["a"]))).attrs.slice("a")
  end

  def test_a_failed_save_leaves_the_old_file
    Dir.mktmpdir do |folder|
      File.symlink(path = File.join(folder, "real.ca"), link = File.join(folder, "link.ca"))
      CArray.save(depths, link)
      File.chmod(0o600, path)
      failing = depths.tap { |array| def array.is_masked = raise(IOError) }
      assert_raises(IOError) { CArray.save(failing, link) }
      assert_equal [depths, %w[link.ca real.ca]], [CArray.load(path), Dir.children(folder).sort]
      CArray.save(depths * 2, link)
      assert_equal [depths * 2, 0o600], [CArray.load(path), File.stat(path).mode & 0o777]
      assert_raises(Errno::ENOENT) { CArray.save(depths, File.join(folder, "absent", "a.ca")) }
    end
  end

  def test_raw_cells
    cells = CA_INT16([[1, 2], [3, 4]])
    assert_equal [1, 3, 2, 4].pack("s*"), cells.T.dump_binary
    assert_equal cells.dump_binary, cells.dump_binary(StringIO.new("".b)).string
    cells[nil, 1].load_binary([8, 9].pack("s*"))
    assert_raises(ArgumentError) { cells.load_binary(StringIO.new("abcdef")) }
    assert_raises(ArgumentError) { cells.load_binary("a" * 9) }
    assert_cells [[1, 8], [3, 9]], cells
    assert_cells [false, true], CArray.boolean(2).load_binary("\0\7")
    large = CArray.int32(600_000).seq!
    assert_equal large, CArray.load(CArray.dump(large, endian: :big))
  end

  def test_inspect
    assert_equal "<CArray.int16(2,3): elem=6 mask=1 mem=12b\n[ [ 258, _, -2 ],\n  [ 0, 1, 7 ] ]>", depths.inspect
    assert_equal "<CScalar.boolean(1): scalar mem=1b\n[ 1 ]>", CA_BOOLEAN(true).to_s
    assert_equal <<~TEXT.chomp, CArray.float64(500, 40).seq!(1000).inspect
      <CArray.float64(500,40): elem=20000 mem=156.2kb
      [ [ 1000.0, 1001.0, 1002.0, 1003.0, 1004.0, 1005.0, ..., 1039.0 ],
        [ 1040.0, 1041.0, 1042.0, 1043.0, 1044.0, 1045.0, ..., 1079.0 ],
        [ 1080.0, 1081.0, 1082.0, 1083.0, 1084.0, 1085.0, ..., 1119.0 ],
        ... ... ...
        [ 20960.0, 20961.0, 20962.0, 20963.0, 20964.0, ..., 20999.0 ] ]>
    TEXT
    assert_equal 300, CArray.int8(6, 50).fill(7).inspect_full.count("7")
  end
end
