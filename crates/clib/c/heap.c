/* A context's memory. Freed blocks are kept for reuse: small ones by each thread, large ones by the heap.

   A block is *held* while a value of the user's has cells in it, and otherwise *loose*. Between calls nothing needs a
   loose block, so freeing them all both empties the caches and reclaims what a failed call has left. */

/* For the path that inner loops take. Unless its command line optimises, gcc inlines nothing else. */
#define RD_QUICK static inline __attribute__((always_inline))

enum {
  /* A vector load that starts at the last cell stays within the block. */
  RD_MARGIN = 64,
  /* The classes up to 128 KiB, and those up to the size of the address space. */
  RD_SMALL_CLASSES = 40,
  RD_CLASSES = 164,
  /* The most that one thread keeps. It bounds what piles up where one thread frees what others allocate. */
  RD_THREAD_SPARE_BYTES = 4 << 20,
  RD_PAGE = 4 << 10,
  RD_HUGE_PAGE = 2 << 20,
  /* Successive large blocks start this much further into a page, so that their cells fall in different cache sets. */
  RD_STAGGER = 7 * 256
};

typedef struct rd_block {
  /* Its count means something only during a call. */
  rd_buffer buffer;
  i64 holders;
  /* The ring of held blocks, or that of loose ones. */
  struct rd_block *previous, *next;
  struct rd_block *next_spare;
  void *allocation;
  int size_class;
} rd_block;

typedef struct {
  rd_block *first[RD_SMALL_CLASSES];
  i64 bytes;
} rd_small_spares;

typedef struct {
  /* Guards the rest while a call runs. */
  pthread_mutex_t lock;
  rd_block held, loose;
  rd_block *large_spares[RD_CLASSES];
  /* The large spares count towards the total, but not towards the peak. */
  i64 total_bytes, spare_bytes, peak_bytes;
  int stagger;
} rd_heap;

/* Classes step by 64 bytes up to 512, and then four to a doubling. */
RD_QUICK int rd_class_of(i64 bytes) {
  u64 last = bytes ? bytes - 1 : 0;
  int step = 61 - __builtin_clzll(last | 256);
  return 4 * (step - 6) + (int)(last >> step);
}

RD_QUICK i64 rd_capacity(int size_class) {
  return size_class < 4 ? (size_class + 1) * 64 : (i64)(size_class % 4 + 5) << (size_class / 4 + 5);
}

static char *rd_cells_of(rd_buffer *buffer) { return (char *)buffer + RD_CELLS; }

static void rd_link(rd_block *block, rd_block *ring) {
  block->previous = ring;
  block->next = ring->next;
  ring->next->previous = block;
  ring->next = block;
}

static void rd_unlink(rd_block *block) {
  block->previous->next = block->next;
  block->next->previous = block->previous;
}

RD_QUICK void rd_push_spare(rd_block **first, i64 *bytes, rd_block *block) {
  block->next_spare = first[block->size_class];
  first[block->size_class] = block;
  *bytes += rd_capacity(block->size_class);
}

RD_QUICK rd_block *rd_pop_spare(rd_block **first, i64 *bytes, int size_class) {
  rd_block *block = first[size_class];
  if (!block) return NULL;
  first[size_class] = block->next_spare;
  *bytes -= rd_capacity(size_class);
  return block;
}

static void rd_heap_init(rd_heap *heap) {
  pthread_mutex_init(&heap->lock, NULL);
  heap->held.previous = heap->held.next = &heap->held;
  heap->loose.previous = heap->loose.next = &heap->loose;
}

static void rd_destroy_block(rd_heap *heap, rd_block *block) {
  rd_unlink(block);
  heap->total_bytes -= rd_capacity(block->size_class);
  free(block->allocation);
}

static rd_block *rd_create_block(rd_heap *heap, int size_class) {
  int offset = size_class < RD_SMALL_CLASSES ? 0 : (heap->stagger = (heap->stagger + RD_STAGGER) % RD_PAGE);
  i64 bytes = offset + RD_CELLS + rd_capacity(size_class) + RD_MARGIN;
  bool is_huge = bytes >= RD_HUGE_PAGE;
  void *allocation;
  if (posix_memalign(&allocation, is_huge ? RD_HUGE_PAGE : RD_CELLS, bytes)) return NULL;
  if (is_huge) madvise(allocation, bytes, MADV_HUGEPAGE);
  rd_block *block = (rd_block *)((char *)allocation + offset);
  *block = (rd_block){.allocation = allocation, .size_class = size_class};
  rd_link(block, &heap->loose);
  heap->total_bytes += rd_capacity(size_class);
  return block;
}

/* Frees large spares, the largest first, until the total is within `limit`. */
static void rd_shrink(rd_heap *heap, i64 limit) {
  for (int size_class = RD_CLASSES - 1; heap->spare_bytes && heap->total_bytes > limit;) {
    rd_block *block = rd_pop_spare(heap->large_spares, &heap->spare_bytes, size_class);
    if (block) rd_destroy_block(heap, block);
    else size_class--;
  }
}

static rd_block *rd_take_from_heap(rd_heap *heap, int size_class) {
  pthread_mutex_lock(&heap->lock);
  rd_block *block = NULL;
  /* A spare of up to twice the size costs less than the faults of new pages. */
  for (int larger = size_class; !block && larger <= size_class + 4 && larger < RD_CLASSES; larger++)
    block = rd_pop_spare(heap->large_spares, &heap->spare_bytes, larger);
  if (!block) {
    rd_shrink(heap, 2 * heap->peak_bytes - rd_capacity(size_class));
    block = rd_create_block(heap, size_class);
  }
  if (!block) {
    rd_shrink(heap, 0);
    block = rd_create_block(heap, size_class);
  }
  i64 live = heap->total_bytes - heap->spare_bytes;
  if (live > heap->peak_bytes) heap->peak_bytes = live;
  pthread_mutex_unlock(&heap->lock);
  return block;
}

/* A loose block with one reference, or null. */
RD_QUICK rd_buffer *rd_take(rd_heap *heap, rd_small_spares *own, i64 bytes) {
  if (bytes < 0 || bytes > rd_capacity(RD_CLASSES - 1)) return NULL;
  int size_class = rd_class_of(bytes);
  rd_block *block = size_class < RD_SMALL_CLASSES ? rd_pop_spare(own->first, &own->bytes, size_class) : NULL;
  if (!block && !(block = rd_take_from_heap(heap, size_class))) return NULL;
  block->buffer.references = 1;
  return &block->buffer;
}

RD_QUICK void rd_give_back(rd_heap *heap, rd_small_spares *own, rd_buffer *buffer) {
  rd_block *block = (rd_block *)buffer;
  if (block->size_class >= RD_SMALL_CLASSES) {
    pthread_mutex_lock(&heap->lock);
    rd_push_spare(heap->large_spares, &heap->spare_bytes, block);
    pthread_mutex_unlock(&heap->lock);
    return;
  }
  rd_push_spare(own->first, &own->bytes, block);
  if (own->bytes <= RD_THREAD_SPARE_BYTES) return;
  pthread_mutex_lock(&heap->lock);
  for (int size_class = 0; size_class < RD_SMALL_CLASSES; size_class++)
    while ((block = rd_pop_spare(own->first, &own->bytes, size_class))) rd_destroy_block(heap, block);
  pthread_mutex_unlock(&heap->lock);
}

/* The rest is for use between calls. */

static i64 rd_holders(const rd_buffer *buffer) { return ((const rd_block *)buffer)->holders; }

/* `change` is 1 or -1. It gives the new number of holders. */
static i64 rd_count_holder(rd_heap *heap, rd_buffer *buffer, int change) {
  rd_block *block = (rd_block *)buffer;
  block->holders += change;
  rd_unlink(block);
  rd_link(block, block->holders ? &heap->held : &heap->loose);
  return block->holders;
}

/* Each thread must forget its spares too. */
static void rd_free_loose(rd_heap *heap) {
  rd_shrink(heap, 0);
  while (heap->loose.next != &heap->loose) rd_destroy_block(heap, heap->loose.next);
}

static void rd_heap_destroy(rd_heap *heap) {
  rd_free_loose(heap);
  while (heap->held.next != &heap->held) rd_destroy_block(heap, heap->held.next);
  pthread_mutex_destroy(&heap->lock);
}
