# frozen_string_literal: true

# Random numbers.
class CArray
  # A stream of random numbers, which arrays, Ruby and compiled kernels can draw from in turn.
  # It is xoshiro256++, and `state` is its four words.
  class Rng
    GENERATORS = [:xoshiro256pp].freeze

    attr_reader :generator, :seed, :state

    def initialize(generator = :xoshiro256pp, seed: nil)
      raise ArgumentError, "there is no generator #{generator.inspect}" unless GENERATORS.include?(generator)

      @generator = generator
      @state = CArray.int64(4)
      reset(seed || Random.new_seed)
    end

    # Starts the stream again, or that of another seed.
    def reset(seed = @seed)
      raise TypeError, "a seed is an Integer, not #{seed.inspect}" unless seed.is_a?(Integer)

      @seed = seed
      start_from(seed % (2**64))
      self
    end

    def inspect = "#<CArray::Rng #{generator} seed=#{seed}>"

    private

    def initialize_copy(_original)
      @state = state.copy
    end
  end

  def random(...) = template.random!(...)
  def randomn(...) = template.randomn!(...)
  def shuffle(...) = copy.shuffle!(...)
end
