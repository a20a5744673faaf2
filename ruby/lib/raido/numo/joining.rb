# frozen_string_literal: true

module Raido
  module NArray
    # Joining, splitting and repeating along axes.
    module Joining
      # The class methods. Those of `NArray` itself choose a class that holds every part.
      module Stacking
        def concatenate(arrays, axis: 0)
          parts = parts_of(arrays)
          raise ArgumentError, "there is nothing to concatenate" if parts.empty?

          rank = parts.map(&:ndim).push(1).max
          raise ArgumentError, "axis=#{axis} is invalid for #{rank} dimensions" unless axis >= -rank && axis < rank

          holder_of(parts).send(:join, parts.map! { |part| widened(part, rank) }, axis % rank)
        end

        def vstack(arrays) = concatenate(parts_of(arrays).map { |part| widened(part, 2) })

        def hstack(arrays)
          parts = parts_of(arrays)
          concatenate(parts, axis: parts.any? { |part| part.ndim > 1 } ? 1 : 0)
        end

        def dstack(arrays)
          parts = parts_of(arrays).map { |part| part.ndim < 3 ? widened(part, 2).expand_dims(2) : part }
          concatenate(parts, axis: 2)
        end

        def column_stack(arrays)
          concatenate(parts_of(arrays).map { |part| part.ndim < 2 ? widened(part, 1).expand_dims(1) : part }, axis: 1)
        end

        private

        def parts_of(arrays)
          narray = self::NAMESPACE::NArray
          arrays.map do |part|
            next part if part.is_a?(narray)
            raise TypeError, "not an NArray: #{part.inspect[0, 48]}" unless part.is_a?(Numeric) || part.is_a?(Array)

            cast(part)
          end
        end

        def widened(part, rank) = part.ndim < rank ? widened(part.expand_dims(0), rank) : part

        def holder_of(parts) = equal?(self::NAMESPACE::NArray) ? parts.map(&:class).uniq.inject(:upcast) : self
      end

      def concatenate(*arrays, axis: 0) = self.class.concatenate([self, *arrays], axis: check_axis(axis))

      def append(other, axis: nil)
        other = self.class.asarray(other)
        return self.class.concatenate([flatten, other.flatten]) unless axis
        raise self.class::DimensionError, "dimension mismatch: #{ndim} and #{other.ndim}" unless ndim == other.ndim

        concatenate(other, axis:)
      end

      # A copy without the given places.
      def delete(indices, axis = nil)
        return flatten.delete(indices, 0) unless axis

        axis = check_axis(axis)
        kept = namespace::Bit.ones(shape[axis])
        kept[indices] = 0
        self[*along(axis, kept)].dup
      end

      # A copy with values before the given places. One Integer takes all the values, and a list one each.
      def insert(indices, values, axis: nil)
        return flatten.insert(indices, self.class.asarray(values).flatten, axis: 0) unless axis

        axis = check_axis(axis)
        values = self.class.asarray(values)
        values = values.expand_dims(0) while values.ndim < ndim
        values = values.transpose(*(1..axis), 0) if indices.is_a?(Integer)
        with_places(axis, insertion_places(indices, shape[axis], values.shape[axis]), values)
      end

      # Views: so many of about one length, or those between the given places.
      def split(sections, axis: 0)
        axis = check_axis(axis)
        [0, *split_places(sections, shape[axis]), shape[axis]].each_cons(2).map { |ends| section(axis, *ends) }
      end

      def vsplit(sections) = split(sections, axis: 0)
      def hsplit(sections) = split(sections, axis: 1)
      def dsplit(sections) = split(sections, axis: 2)

      def tile(*counts)
        raise ArgumentError, "counts should be positive Integers" unless counts.all? { _1.is_a?(Integer) && _1 > 0 }

        tiled = self
        tiled = tiled.expand_dims(0) while tiled.ndim < counts.size
        axis = tiled.ndim - counts.size - 1
        counts.all?(1) ? tiled.dup : counts.inject(tiled) { |part, count| part.stretched(axis += 1, count, 0) }
      end

      # Each place along an axis so many times, or as many as a list says of each.
      def repeat(counts, axis: nil)
        return self[true].repeat(counts, axis: 0) unless axis || empty?

        axis = check_axis(axis || 0)
        return self[*along(axis, repeated_places(counts, shape[axis]))].dup unless counts.is_a?(Integer)
        raise ArgumentError, "the count should be positive" unless counts > 0

        counts == 1 ? dup : stretched(axis, counts, 1)
      end

      def fliplr = reverse(1)
      def flipud = reverse(0)

      def rot90(turns = 1, axes = [0, 1])
        case turns % 4
        when 0 then view
        when 1 then swapaxes(*axes).reverse(axes[0])
        when 2 then reverse(*axes)
        else swapaxes(*axes).reverse(axes[1])
        end
      end

      protected

      # The cells with an axis `count` times as long: repeated whole if `inner` is 0, and cell by cell if it is 1.
      def stretched(axis, count, inner)
        return self if count == 1

        extents = shape
        extents[axis] *= count
        self.class.new(shape.insert(axis + inner, count)).store(expand_dims(axis + inner)).reshape!(extents)
      end

      private

      def split_places(sections, extent)
        case sections
        when Integer
          raise ArgumentError, "the number of sections should be positive" unless sections > 0

          length, longer = extent.divmod(sections)
          (1...sections).map { |index| (index * length) + [index, longer].min }
        when Array, namespace::NArray then sections.to_a
        else raise TypeError, "argument must be Integer or Array"
        end
      end

      # Where inserted values end up, each having been pushed along by those before it. As in
      # `Array#insert`, -1 is the end.
      def insertion_places(indices, extent, count)
        places = namespace::Int64.asarray(indices)
        places += places.lt(0).cast_to(places.class) * (extent + 1)
        is_outside = (places.lt(0) | places.gt(extent)).any?
        raise IndexError, "index #{indices} is out of range for size=#{extent}" if is_outside
        return places + places.class.new(count).seq if places.size == 1

        places + places.sort_index.sort_index
      end

      def with_places(axis, places, values)
        result = self.class.zeros(shape.tap { |extents| extents[axis] += places.size })
        old = namespace::Bit.ones(result.shape[axis])
        old[places] = 0
        result[*along(axis, places)] = values
        result[*along(axis, old)] = self
        result
      end

      def repeated_places(counts, extent)
        counts = namespace::Int64.cast(counts)
        raise ArgumentError, "there should be #{extent} counts" unless counts.shape == [extent]
        raise ArgumentError, "the counts should not be negative" if counts.lt(0).any?

        # The place goes up by one wherever a run ends.
        counts.cumsum.bincount.cumsum.section(0, 0, counts.sum.to_i)
      end
    end
  end
end
