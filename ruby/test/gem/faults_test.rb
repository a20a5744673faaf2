# frozen_string_literal: true

require "test_helper"

# What a program asks for, and the text in it, cannot harm the Ruby that runs it.
class FaultsTest < Minitest::Test
  # Everything that could end a literal or a comment of C, or start a format or a trigraph.
  ODD = "\"'`x`$(y) */ ??/ %d%s%n \\\n\r@é"

  def test_too_deep_and_too_large_are_exceptions_on_every_stack
    printed = run_ruby(<<~RUBY, env: { "RAIDO_THREADS" => "2" })
      require "raido/carray"
      Process.setrlimit(:AS, 16 << 30)
      Process.setrlimit(:CPU, 120)
      program = Raido.compile(<<~FUTHARK)
        def depth (n: i64) : i64 = if n <= 0 then 1 else depth (n + 1) * depth (n + 2)
        entry deep (n: i64) = depth n
        entry square (n: i64) = tabulate_2d n n (+)
      FUTHARK
      attempt = proc do
        [[:deep, 0, 1], [:square, 2, 2**16], [:square, 2, 2**40]].each do |entry, small, large|
          # Calls that have been quick are made on the caller's stack.
          100.times { program.call(entry, small) }
          program.call(entry, large)
        rescue Raido::ProgramError, NoMemoryError => e
          puts e.message[/too deep|Out of memory/]
        end
      end
      attempt.call
      Thread.new(&attempt).join
      Fiber.new(&attempt).resume
    RUBY
    assert_equal ["too deep", "Out of memory", "Out of memory"] * 3, printed.lines(chomp: true)
  end

  def test_the_text_and_the_path_of_a_block_stay_text
    source = <<~RUBY
      größe = CA_INT64([1])
      begin
        CArray.jit_for(1) { |int| printf(#{ODD.gsub('%', '%%').inspect}); raise #{ODD.inspect} if größe[int] > 0 }
      rescue RuntimeError => e
        print e.message
      end
      print CArray.jit_function("long (*)(long)") { |n| n + 1 }.address.positive?
    RUBY
    path = "./#{ODD.delete('/')}*/.rb"
    printed = run_ruby(<<~RUBY)
      require "raido/jit"
      $stdout.sync = true
      Dir.mkdir(File.dirname(#{path.inspect}))
      File.write(#{path.inspect}, #{source.inspect})
      load #{path.inspect}
    RUBY
    assert_equal "#{ODD}#{ODD}true".b, printed.b
  end

  def test_a_host_that_ignores_its_children_can_compile
    assert_equal "2", run_ruby(<<~RUBY, env: { "RAIDO_CACHE" => "none" })
      require "raido"
      trap("CHLD", "IGNORE")
      print Raido.compile("def main (x: i32) = x + 1").main(1)
    RUBY
  end
end
