// Original file: proto/fenceline/v1/lock_service.proto

import type { Long } from '@grpc/proto-loader';

export interface RenewResponse {
  'fencingToken'?: (number | string | Long);
  'ttlMs'?: (number);
  'longTtlMs'?: (number | string | Long);
}

export interface RenewResponse__Output {
  'fencingToken': (number);
  'ttlMs': (number);
  'longTtlMs': (number);
}
