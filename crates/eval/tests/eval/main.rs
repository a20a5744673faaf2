mod block;
mod judge;
