# frozen_string_literal: true

# Histograms of real values.
class CArray
  # Counts of samples in right-open bins, with one more bin at each end for those beyond the edges.
  # There is one histogram for each place on the axes that are not sampled.
  class Histogram
    attr_reader :full_counts

    # `axis` is the samples' axis, or that and the axis of their coordinates.
    def initialize(samples, edges:, axis:, include_max:, weights:)
      @edges = edges.map { |list| list.is_a?(CArray) ? list.to_type(:float64) : CA_FLOAT64(list) }
      @include_max = include_max.is_a?(Array) ? include_max.dup : [include_max] * edges.size
      @axis = axis
      raise ArgumentError, "include_max: needs one value for each of #{edges.size} coordinates" if
        @include_max.size != edges.size

      @full_counts = tally(samples, weights, axis)
    end

    # A view of the bins within the edges.
    def counts = full_counts[:~, *@edges.map { 1..-2 }]
    def edges = one_or_all(@edges.map(&:copy))
    def midpoints = one_or_all(@edges.map { |list| (list[0..-2] + list[1..]) / 2 })
    def under(axis: nil) = beyond(axis, 0..0)
    def over(axis: nil) = beyond(axis, -1..-1)
    def total = sum_of(full_counts)
    def outlier_total = total - sum_of(counts)

    # Counts more samples.
    def add(samples, weights: nil, axis: @axis)
      more = tally(samples, weights, axis)
      raise ArgumentError, "add: give weights: either for all samples or for none" if
        more.data_type != full_counts.data_type
      raise ArgumentError, "add: counts of shape #{more.shape} do not fit #{full_counts.shape}" if
        more.shape != full_counts.shape

      full_counts.add!(more)
      self
    end

    def +(other)
      raise ArgumentError, "+: histograms need the same edges, shape, include_max and weighting" unless
        other.is_a?(Histogram) && layout == other.layout

      dup.tap { |sum| sum.full_counts.add!(other.full_counts) }
    end

    protected

    def layout = [@edges, @include_max, full_counts.shape, full_counts.data_type]

    private

    def initialize_copy(_original)
      @full_counts = full_counts.copy
    end

    def tally(samples, weights, axis) = Raido::Native.histogram(samples, axis, @edges, @include_max, weights)
    def one_or_all(lists) = lists.size == 1 ? lists.first : lists
    def sum_of(bins) = bins.accumulate(axis: [*-@edges.size..-1])

    def beyond(axis, bin)
      raise ArgumentError, "axis: keyword required (M=#{@edges.size})" unless axis || @edges.size == 1

      keys = Array.new(@edges.size)
      raise ArgumentError, "axis #{axis} is outside #{keys.size} coordinates" unless
        (-keys.size...keys.size).cover?(axis || 0)

      keys[axis || 0] = bin
      sum_of(full_counts[:~, *keys])
    end
  end

  def histogram1d(edges:, axis: -1, include_max: false, weights: nil)
    histogram(edges: [edges], axis:, include_max:, weights:)
  end

  def histogram2d(edges:, **options)
    raise ArgumentError, "histogram2d: edges: is an Array of two lists" unless edges.is_a?(Array) && edges.size == 2

    histogram(edges:, **options)
  end

  # The joint histogram of samples with one coordinate for each list of `edges`.
  def histogram(edges:, axis: [-2, -1], include_max: false, weights: nil)
    raise ArgumentError, "histogram: edges: is an Array with a list for each coordinate" unless edges.is_a?(Array)

    Histogram.new(self, edges:, axis:, include_max:, weights:)
  end
end
