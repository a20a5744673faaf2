# frozen_string_literal: true

require_relative "../../raido"
require_relative "basics"
require_relative "binary"
require_relative "construction"
require_relative "iteration"
require_relative "joining"
require_relative "linalg"
require_relative "matrices"
require_relative "object_arithmetic"
require_relative "object_reductions"
require_relative "object_storage"
require_relative "statistics"
require_relative "text"

module Raido
  # The methods of `Numo::NArray` and `Cumo::NArray` that are made of other methods, and all those of `RObject`.
  #
  # Each module serves both namespaces. It reaches the right one's classes through `namespace`.
  module NArray
    ALIASES = File.join(__dir__, "aliases")
    CLASS_ALIASES = { Float16: :HFloat, BFloat16: :BFloat, Float32: :SFloat, Float64: :DFloat, Complex32: :SComplex,
                      Complex64: :DComplex }.freeze
    HELPERS = %i[cells filled? mark_swapped reduction_options share_with view?].freeze
    private_constant :ALIASES, :CLASS_ALIASES, :HELPERS

    class << self
      # Completes the namespace whose native classes the block defines.
      def define(name)
        if Object.const_defined?(name) && Object.const_get(name).const_defined?(:NArray, false)
          raise LoadError, "raido/#{name.downcase} cannot be loaded beside another #{name}::NArray: require it first"
        end

        yield
        namespace = Object.const_get(name)
        complete_narray(namespace)
        complete_classes(namespace)
        Linalg.define(namespace)
        answer_requires(name.downcase)
      end

      private

      def complete_narray(namespace)
        narray = namespace::NArray
        narray.const_set(:NAMESPACE, namespace)
        narray.include(Basics, Binary, Iteration, Joining, Matrices, Statistics, Text)
        narray.include(::CArray::JIT::Target) if defined?(::CArray::JIT::Target)
        narray.extend(Construction, Joining::Stacking, Matrices::Indices, Text::Parsing)
        narray.send(:private, *HELPERS)
        narray.private_class_method(:from_cells, :join)
        narray.send(:protected, :section)
        namespace.extend(Fusion)
      end

      def complete_classes(namespace)
        CLASS_ALIASES.each { |other_name, name| namespace.const_set(other_name, namespace.const_get(name)) }
        namespace::Bit.include(Binary::Packed)
        namespace::RObject.include(ObjectStorage, ObjectArithmetic, ObjectReductions)
        namespace::RObject.extend(ObjectStorage::Casting, ObjectArithmetic::Extremes)
      end

      # The other namespace's names are found on the load path. This one's count as loaded already, so that they
      # stay ours even if the original is put before them on that path.
      def answer_requires(prefix)
        $LOAD_PATH.unshift(ALIASES) unless $LOAD_PATH.include?(ALIASES)
        $LOADED_FEATURES.concat(Dir["#{prefix}{,/**/*}.rb", base: ALIASES])
      end
    end
  end
end
