# frozen_string_literal: true

require "test_helper"
require "raido/block_source"

class BlockSourceTest < Minitest::Test
  LIBRARY = File.expand_path("../../lib", __dir__)
  REQUIRE = "require 'raido/block_source'; def text(&b) = Raido::BlockSource.of(b).text"

  def source(&block) = Raido::BlockSource.of(block)

  def ruby(*arguments, files: {}, input: "")
    Dir.mktmpdir do |folder|
      files.each { |name, text| File.binwrite(File.join(folder, name), text) }
      output, = Open3.capture2e(RbConfig.ruby, "-I", LIBRARY, *arguments, chdir: folder, stdin_data: input)
      output.force_encoding("UTF-8")
    end
  end

  def script(text) = ruby("main.rb", files: { "main.rb" => text })

  def test_two_blocks_on_one_line
    both = ["é", source { |i| i + 1 }, source { |i| i + 2 }].drop(1)

    assert_equal ["{ |i| i + 1 }", "{ |i| i + 2 }"], both.map(&:text)
    assert_equal [__FILE__, __LINE__ - 3], [both[0].file, both[0].line]
  end

  def test_do_blocks_and_lambdas
    found = source do |i|
      i
    end

    assert_equal "do |i|\n      i\n    end", found.text
    assert_equal "->(x) { x }", source(&->(x) { x }).text
    assert_equal "-> { 1 }", source(&-> { 1 }).text
  end

  def test_methods_and_symbols_are_refused
    [:abs, method(:source), method(:puts)].each do |callable|
      assert_raises(Raido::BlockSource::Unavailable) { source(&callable) }
    end
  end

  def test_eval_at_any_first_line
    text = "[\n source { 1 },\n source { 2 }\n]"
    found = instance_eval(text, "template", 40)

    assert_equal([["{ 1 }", 41], ["{ 2 }", 42]], found.map { |block| [block.text, block.line] })
  end

  def test_byte_order_mark_and_crlf
    program = "\uFEFF#{REQUIRE}; p text { 1 }\r\np(text do\r\n 2 end)\r\n"
    expected = %("{ 1 }"\n"do\\n 2 end"\n)

    assert_equal expected, script(program)
    assert_equal expected, ruby("-rraido/block_source", "-e", "load 'a.rb'", files: { "a.rb" => program })
  end

  def test_other_encodings
    program = "# -*- coding: Shift_JIS -*-\n#{REQUIRE}; 表 = 1; puts text { 表 }".encode("Shift_JIS")

    assert_equal "{ 表 }\n", script(program)
    assert_equal "{ 表 }\n", ruby("-rraido/block_source", "-e", "load 'a.rb'", files: { "a.rb" => program })
  end

  def test_a_script_that_is_changed_deleted_or_left_behind
    assert_equal "{ 1 }\n", script("#{REQUIRE}; File.write(__FILE__, '')\nputs text { 1 }")
    assert_equal "{ 1 }\n", script("#{REQUIRE}; File.delete(__FILE__); Dir.chdir('/')\nputs text { 1 }")
  end

  def test_a_file_loaded_earlier_is_read_unless_it_has_changed
    files = { "a.rb" => "B = proc { 1 }" }
    change = "File.write('a.rb', 'B = proc { 2 }'); File.utime(Time.now + 1, Time.now + 1, 'a.rb')"

    assert_equal "{ 1 }\n", ruby("-e", "load 'a.rb'; #{REQUIRE}; Dir.chdir('/'); puts text(&B)", files:)
    assert_match(/changed since it was/, ruby("-e", "load 'a.rb'; #{REQUIRE}; #{change}; text(&B)", files:))
  end

  def test_command_line_scripts
    assert_equal "{ 3 }\n", ruby("-e", REQUIRE, "-we", "puts text { 3 }")
  end

  def test_irb
    input = "#{REQUIRE}\n\nputs(text do\n 6 * 7\nend.size)\n"

    assert_match(/^13$/, ruby("-rirb", "-e", "IRB.start", "--", "-f", input:))
  end
end
