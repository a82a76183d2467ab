// Original file: proto/fenceline/v1/lock_service.proto

import type { Long } from '@grpc/proto-loader';

export interface RenewRequest {
  'name'?: (string);
  'leaseToken'?: (string);
  'ttlMs'?: (number);
  'longTtlMs'?: (number | string | Long);
}

export interface RenewRequest__Output {
  'name': (string);
  'leaseToken': (string);
  'ttlMs': (number);
  'longTtlMs': (number);
}
