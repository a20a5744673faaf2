# frozen_string_literal: true

module Raido
  module NArray
    # Where an `RObject` keeps its cells: in an Array, at the places that an array of integers lists.
    #
    # A view shares the Array and takes the same view of the places, so every subscript works as it does on numbers.
    module ObjectStorage
      # The class methods.
      module Casting
        def [](*items) = cast(items)

        def cast(value)
          case value
          when self then value
          when self::NAMESPACE::NArray then from_cells(value.shape, value.send(:cells))
          when Array then new(array_shape(value)).store(value)
          when Range, Enumerator::ArithmeticSequence then cast([value])
          else from_cells([], [value])
          end
        end

        private

        def from_cells(shape, cells) = allocate.send(:adopt, cells, self::NAMESPACE::Int64.new(shape).seq)

        def join(parts, axis)
          objects = []
          places = parts.map do |part|
            self::NAMESPACE::Int64.new(part.shape).seq(objects.size).tap { objects.concat(part.send(:cells)) }
          end
          order = self::NAMESPACE::Int64.concatenate(places, axis:)
          from_cells(order.shape, order.send(:cells).map! { |place| objects[place] })
        end

        # Nested Arrays down to a depth, where each Range has become Floats and each array its cells.
        def listed(item, depth)
          return item.ndim == 0 ? item.extract_cpu : item.to_a if item.is_a?(self::NAMESPACE::NArray)
          return item unless item.is_a?(Array) && depth > 0

          item.flat_map { |part| sequence?(part) ? part.to_a.map(&:to_f) : [listed(part, depth - 1)] }
        end

        def sequence?(item) = item.is_a?(Range) || item.is_a?(Enumerator::ArithmeticSequence)
      end

      def view = viewed(places.view)
      def flatten = viewed(places.flatten)
      def transpose(...) = viewed(places.transpose(...))
      def swapaxes(...) = viewed(places.swapaxes(...))
      def reverse(...) = viewed(places.reverse(...))
      def expand_dims(...) = viewed(places.expand_dims(...))
      def diagonal(...) = viewed(places.diagonal(...))
      def slice(...) = viewed(places.slice(...))
      def at(...) = viewed(places.at(...))
      def inplace = view.inplace!
      def lazy = self
      def contiguous? = !filled? || @places.contiguous?

      def allocate = super.tap { places }

      def free
        check_writable
        (filled? && !view?).tap { |owns| @objects = @places = nil if owns }
      end

      def [](*subscripts) = subscripts.all?(Integer) && !filled? ? cells : viewed(places_at(subscripts)).extract
      def aref_cpu(*subscripts) = self[*subscripts].then { _1.is_a?(self.class) ? _1.extract_cpu : _1 }
      def extract = places.extract.is_a?(Integer) ? extract_cpu : self
      def extract_cpu = ndim == 0 ? cells.first : self

      def []=(*subscripts, value)
        target = subscripts.empty? ? self : viewed(places_at(subscripts))
        target.ndim == 0 && !value.is_a?(namespace::NArray) ? target.fill(value) : target.store(value)
      end

      def fill(value) = write(Array.new(size, value))

      def eye(element = 1, offset = 0)
        places = diagonal(offset)
        fill(0)
        places.store(element)
        self
      end

      def store(value)
        case value
        when Array then write(padded(self.class.send(:listed, value, ndim), shape))
        when namespace::NArray then write(self.class.cast(value).stretched_cells(shape))
        else fill(value)
        end
      end

      def to_a
        return namespace::Int8.new(shape).to_a if empty?

        shape.drop(1).reverse.inject(cells) { |items, extent| items.each_slice(extent).to_a }
      end

      def reshape(...) = dup.reshape!(...)

      def reshape!(...)
        check_writable
        reshaped = places.view.reshape!(...)
        super.tap { @places = reshaped }
      end

      def to_binary = raise(NoMethodError, "#{self.class} has no binary form")
      def store_binary(*) = to_binary
      def to_ca = raise(TypeError, "a CArray cannot hold the objects of #{self.class}")

      protected

      def section(...) = viewed(places.send(:section, ...))

      # The cells in row-major order, broadcast to a shape.
      def stretched_cells(extents)
        extents == shape ? cells : objects_at(namespace::Int64.new(extents).store(filled_places))
      end

      private

      def initialize_copy(original) = adopt(original.send(:cells), namespace::Int64.new(original.shape).seq)

      def adopt(objects, places, owner = nil)
        namespace::NArray.instance_method(:initialize).bind_call(self, places.shape)
        @objects = objects
        @places = places
        @owner = owner
        self
      end

      def filled? = !@places.nil?
      def view? = !@owner.nil?

      def places = @places || adopt(Array.new(size), namespace::Int64.new(shape).seq).send(:places)
      def filled_places = filled? || empty? ? places : raise("cannot read unallocated NArray")
      def places_at(subscripts) = places[*subscripts].then { _1.is_a?(Integer) ? namespace::Int64.cast(_1) : _1 }

      def viewed(part) = self.class.allocate.send(:adopt, @objects, part, @owner || self)
      def cells = objects_at(filled_places)
      def objects_at(list) = list.send(:cells).map! { |place| @objects[place] }

      def check_writable
        raise "cannot write to frozen NArray." if frozen? || @owner&.frozen?
      end

      def write(objects)
        check_writable
        places.send(:cells).each_with_index { |place, index| @objects[place] = objects[index] }
        self
      end

      # The items of nested Arrays, cut to a shape or padded with zeros.
      def padded(item, extents)
        return [item] if extents.empty?

        row = item.is_a?(Array) ? item : [item].compact
        Array.new(extents.first) { |at| padded(row.fetch(at, 0), extents.drop(1)) }.flatten(1)
      end

      def inspect_cell(cell) = cell.inspect
      def format_cell(cell, pattern) = pattern ? pattern % cell : cell.to_s

      def marshal_cells = cells

      def load_cells(objects)
        raise TypeError, "marshal contents should be an Array" unless objects.is_a?(Array)
        raise ArgumentError, "marshal contents do not match the shape" unless objects.size == size

        write(objects)
      end
    end
  end
end
