// How the hicuda variant and its twin divide the work.
#define THREADS 16               // a block is THREADS x THREADS
#define RESULTS 8                // a thread holds RESULTS x RESULTS elements of C
#define TILE (THREADS * RESULTS) // a block's share of C is TILE x TILE
#define DEPTH 16                 // columns of A and Bt in shared memory at a time

// Where in the tile thread t has its r-th row or column. Runs of four allow 16-byte loads from shared
// memory, and interleaving the threads' runs keeps those loads free of bank conflicts.
#define PLACE(t, r) ((r) / 4 * (4 * THREADS) + 4 * (t) + (r) % 4)
